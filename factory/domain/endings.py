"""When a run's result is no longer wanted, and what follows when it ends with none to use."""

from factory.domain import facts, gate, lifecycle
from factory.domain.facts import Fact
from factory.domain.goal import Goal
from factory.domain.project import Policy
from factory.domain.run import Outcome, Run, is_agent
from factory.domain.task import Task
from factory.domain.usage import Usage
from factory.domain.work import FACTORY, Hold

OVERTIME = "it ran past limits.run_minutes"
SENT_BACK = "the change has been sent back"


def superseded(run: Run, work: Task | Goal | None, policy: Policy) -> str | None:
    """Why, if it is. The plan then stops the run, and the recorder ignores its result."""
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
        return SENT_BACK
    if run.role in lifecycle.ESCALATION and run.role not in lifecycle.of_task(work, policy).roles:
        return "the escalation has been settled"
    return None


def consequences(run: Run, outcome: Outcome, detail: str, usage: Usage) -> list[Fact]:
    """The machine's and the API's failures cost no round: the plan backs off and tries again. An agent's own do."""
    if outcome not in ("invalid", "unfinished", "stuck", "overspent") or not (run.task or run.goal):
        return []
    ration = run.order.allowance if run.order.rationed else None
    if outcome == "overspent" and ration and ration.less(usage).exhausted:
        return []  # The plan names the budget that ran out, or tries again with what has come free.
    if run.role == "coder":
        return [facts.RoundWasted(detail)]
    return [stalled(run, Hold(FACTORY, f"its {run.role} ({run.id}) gave no usable result: {detail}"))]


def stalled(run: Run, hold: Hold) -> Fact:
    """A lead or director who cannot rule on an escalation passes it up."""
    if run.task and run.role in ("lead", "director"):
        return facts.Ruled(run.role, hold.reason, resumes=False)
    return facts.Held(hold)
