"""Where a task or a goal stands, derived from its evidence. Nothing is ever set or invalidated."""

from typing import Literal, NamedTuple

from factory.domain import gate
from factory.domain.config import AgentRole
from factory.domain.goal import Goal
from factory.domain.project import Policy
from factory.domain.task import Task, VerdictRole
from factory.domain.text import counted
from factory.domain.work import FACTORY, MAX_FAULTS, OWNER, Hold

TaskStatus = Literal["todo", "coding", "checking", "reviewing", "judging", "landing", "merged", "held", "cancelled"]
GoalStatus = Literal["proposed", "planning", "active", "done", "held", "cancelled"]

STAGES: tuple[TaskStatus, ...] = ("todo", "coding", "checking", "reviewing", "judging", "landing", "held")
"""The statuses of a task that has not ended."""
ESCALATION: tuple[AgentRole, ...] = ("lead", "director")
REVIEWERS: tuple[Literal["reviewer", "qa"], ...] = ("reviewer", "qa")


class Standing(NamedTuple):
    status: TaskStatus | GoalStatus
    reason: str = ""
    roles: tuple[AgentRole, ...] = ()
    """The agents that would move it on, one entry for each run."""
    command: str = ""
    """What the owner can type, when only they can move it on."""


def of_task(task: Task, policy: Policy) -> Standing:
    if task.end:
        return Standing(task.end, task.end_reason or f"commit {(task.merge or '')[:12]}")
    if task.merge:
        return Standing("landing", "moving the base")
    faulty = task.effort.faults >= MAX_FAULTS
    if task.hold:
        held = _held(task, task.hold)
        if held.command == f"factory approve {task.id}" and (asks := gate.reasons_to_ask(task, policy)):
            held = held._replace(reason=f"{held.reason}; to release it is also to approve that {'; '.join(asks)}")
        return _faulty(task) if faulty and held.roles else held
    if faulty:
        return _faulty(task)
    if not policy.check and task.change and not gate.fails(task):
        return _without_check(task)
    if task.dispute is not None:
        return Standing("judging", "the coder disputes a finding", ("judge",))
    if not task.change or setback(task, policy):
        return _coding(task, policy)
    if not gate.current_check(task, policy):
        return Standing("checking")
    return _under_review(task, policy)


def _without_check(task: Task) -> Standing:
    """A project's first task may be coded without one, since its job includes proposing it."""
    reason = "the project has no check, so nothing can land"
    if not task.proposal:
        return Standing("held", reason, command=f"factory config set projects.{task.project}.check COMMAND")
    setup = f" after the set-up `{task.proposal.setup}`" if task.proposal.setup else ""
    return Standing(
        "held", f"{reason}; the coder proposes `{task.proposal.check}`{setup}", command=f"factory approve {task.id}"
    )


def setback(task: Task, policy: Policy) -> str:
    """Why the task's commit goes back to the coder, if it does."""
    if not task.change:
        return ""
    reasons = gate.blemishes(task)
    if (check := gate.current_check(task, policy)) and not check.passed:
        reasons.append(check.summary)
    reasons += [f"{verdict.role}: {verdict.objections[0]}" for verdict in gate.fails(task)]
    if policy.hosted and (ci := gate.current_ci(task)) and ci.state == "red":
        reasons.append(gate.ci(task).evidence)
    if task.comments:
        reasons.append("a collaborator commented on its pull request")
    return "; ".join(reasons)


def _coding(task: Task, policy: Policy) -> Standing:
    why = setback(task, policy) or task.note
    if policy.rounds_left(task) <= 0:
        return _held(
            task, Hold(FACTORY, f"not done after {counted(task.rounds, 'round')} (max_rounds): {why}", escalates=True)
        )
    return Standing("coding" if task.started else "todo", why, ("coder",))


def _under_review(task: Task, policy: Policy) -> Standing:
    def wanted(role: VerdictRole) -> range:
        return range(gate.missing_passes(task, policy, role))

    if reviewers := tuple(role for role in REVIEWERS for _ in wanted(role)):
        return Standing("reviewing", roles=reviewers)
    if wanted("judge"):
        return Standing("judging", roles=("judge",))
    match [condition for condition in gate.conditions(task, policy) if not condition.met and condition.name != "ci"]:
        case []:
            return _on_the_forge(task) if policy.hosted else Standing("landing")
        case [only] if only.name == "approval":
            return Standing("held", f"it needs your approval: {only.evidence}", command=f"factory approve {task.id}")
        case unmet:
            return Standing("held", unmet[0].evidence, command=f"factory why {task.id}")


def _on_the_forge(task: Task) -> Standing:
    ci, condition = gate.current_ci(task), gate.ci(task)
    if ci and ci.state == "late":
        return Standing("held", condition.evidence, command=f"factory retry {task.id}")
    if condition.met and task.pull and task.pull.mergeable == "blocked":
        reason = "the base's protection needs a person's approval, or something else that only a person can give"
        return Standing("held", reason, command=f"review {task.pull.url}")
    return Standing("landing", "" if condition.met else condition.evidence)


def _held(task: Task, hold: Hold) -> Standing:
    if hold.escalates and task.goal and task.escalations < len(ESCALATION):
        return Standing("held", _told(hold), (ESCALATION[task.escalations],))
    if hold.escalates and task.referral:
        return Standing("held", f"{task.referral} ({_told(hold)})", command=f'factory answer {task.id} "…"')
    if hold.by == OWNER:
        return _by_the_owner(task, hold)
    verb = "approve" if hold.by == "judge" and not hold.escalates else "retry"
    return Standing("held", _told(hold), command=f"factory {verb} {task.id}")


def _by_the_owner(work: Task | Goal, hold: Hold) -> Standing:
    ends = {"hold": f"approve {work.id}", "stop": f"retry {work.id}", "takeover": f"takeover {work.id} --done"}
    return Standing("held", _told(hold), command=f"factory {ends[hold.how]}")


def _faulty(work: Task | Goal) -> Standing:
    reason = f"{MAX_FAULTS} runs in a row were cut short; the last, {work.effort.last_fault}"
    return Standing("held", reason, command=f"factory retry {work.id}")


def _told(hold: Hold) -> str:
    return hold.reason if hold.by == FACTORY else f"{hold.by}: {hold.reason}"


def of_goal(goal: Goal) -> Standing:
    """An active goal's pm is due only once its tasks have ended, which the plan knows and the goal does not."""
    if goal.end:
        return Standing(goal.end, goal.end_reason)
    if hold := goal.hold:
        if hold.by == OWNER:
            return _by_the_owner(goal, hold)
        command = f"factory retry {goal.id}" if hold.by == FACTORY else f'factory answer {goal.id} "…"'
        return Standing("held", _told(hold), command=command)
    if goal.effort.faults >= MAX_FAULTS:
        return _faulty(goal)
    if not goal.success:
        return Standing("proposed", roles=("boss",))
    if not goal.staffing:
        return Standing("planning", roles=("director",))
    if not goal.planned:
        return Standing("planning", "the audit found gaps" if goal.gaps else "", ("lead",))
    return Standing("active", roles=("pm",))
