"""Whether a run's answer is still wanted. The plan stops a run that has been superseded, and its result is ignored."""

from factory.domain import gate, lifecycle
from factory.domain.goal import Goal
from factory.domain.project import Policy
from factory.domain.run import Run, is_agent
from factory.domain.task import Task

OVERTIME = "it ran past limits.run_minutes"


def superseded(run: Run, work: Task | Goal | None, policy: Policy) -> str | None:
    if not work or work.end:
        return f"{run.about.subject} has ended"
    if not is_agent(run.role):
        return None  # What a check finds of a tree stays true.
    if isinstance(work, Goal):
        return None if run.role in lifecycle.of_goal(work).roles else f"{work.id} has moved on"
    order = run.order
    if work.merge or (order.commit, order.revision) != (work.commit, work.revision):
        return f"{work.id} has a newer commit or revision"
    if run.role == "judge" and order.dispute != (work.dispute is not None):
        return "the dispute has been settled"
    if run.role == "judge" and not order.dispute and gate.fails(work):
        return "the change has been sent back"
    if run.role in lifecycle.ESCALATION and run.role not in lifecycle.of_task(work, policy).roles:
        return "the escalation has been settled"
    return None
