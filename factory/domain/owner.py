"""The owner's decisions about a task or a goal, as the facts that they amount to. None of them is a force flag."""

from collections.abc import Sequence
from typing import Literal

from factory.domain import facts, gate, lifecycle
from factory.domain.change import Change
from factory.domain.errors import BadInput, Refused
from factory.domain.facts import Fact
from factory.domain.goal import Goal
from factory.domain.project import Policy
from factory.domain.task import MAX_TEXT, Brief, Finding, Task, Verdict, VerdictRole
from factory.domain.work import FACTORY, OWNER, Hold


def require_open(work: Task | Goal) -> None:
    if work.end:
        undo = f"; `factory revert {work.id}` undoes it" if work.end == "merged" else ""
        raise Refused(f"too late: {work.id} is {work.end}{undo}")
    if isinstance(work, Task) and work.merge:
        raise Refused(f"too late: {work.id} is landing now; `factory revert {work.id}` undoes it afterwards")


def _require_not_taken_over(work: Task | Goal) -> None:
    if work.hold and work.hold.how == "takeover":
        raise Refused(f"you have taken {work.id} over; `factory takeover {work.id} --done` hands it back")


def words(text: str, what: str) -> str:
    if not text.strip():
        raise BadInput(f"the {what} is empty")
    if len(text) > MAX_TEXT:
        raise BadInput(f"the {what} is over {MAX_TEXT:,} characters; shorten it, or name a file in the repository")
    return text.strip()


def _change(task: Task, commit: str | None) -> Change:
    """A decision is about the commit that the owner looked at, when they name it."""
    if not task.change:
        raise Refused(f"{task.id} has no commit yet; `factory why {task.id}` shows where it stands")
    if commit is not None and not (len(commit) >= 4 and task.change.commit.startswith(commit.lower())):
        raise Refused(
            f"{task.id} is at {task.change.commit[:12]}, not {commit}; look again with `factory diff {task.id}`"
        )
    return task.change


def approve(work: Task | Goal, commit: str | None, false_alarm: bool) -> Sequence[Fact]:
    """Releases a hold. It never replaces a role's verdict."""
    _require_not_taken_over(work)
    released = [facts.Released()] if work.hold else []
    if isinstance(work, Goal) and work.hold and work.hold.by == "pm" and not work.planned:
        return [*released, facts.GoalAudited(f"The owner accepted it with these gaps: {'; '.join(work.gaps)}")]
    if isinstance(work, Goal) or (not work.change and commit is None):
        if not released:
            raise Refused(f"nothing about {work.id} waits for your approval")
        return released
    change = _change(work, commit)
    if released and commit is None and any(fail.role == "owner" for fail in gate.fails(work)):
        return released  # To let the work go on is not to take back a rejection.
    if gate.blemishes(work) and not false_alarm and not released:
        raise Refused(f"{work.id} has {gate.blemishes(work)[0]}; if that is harmless, add --false-alarm")
    alarms = (*(secret.fingerprint for secret in change.secrets), *change.markers) if false_alarm else ()
    return [facts.Approved(change.commit, work.revision, alarms), *released]


def verdict(task: Task, role: VerdictRole, passed: bool, reason: str, commit: str | None) -> Sequence[Fact]:
    """The owner stands in for a role, or as `owner` sends the change back to its coder."""
    if role == "owner":
        _require_not_taken_over(task)
    change, reason = _change(task, commit), words(reason, "reason")
    findings = () if passed else (Finding("blocker", reason),)
    given = Verdict(role, None, change.commit, change.tree, task.revision, passed, reason, findings)
    stays = task.hold and task.hold.by == OWNER and role != "owner"  # Standing in for a role is not approving.
    return [facts.VerdictGiven(given), *([facts.Released()] if task.hold and not stays else [])]


def hold(work: Task | Goal, reason: str, how: Literal["hold", "stop"] = "hold") -> Sequence[Fact]:
    _require_not_taken_over(work)
    if isinstance(work, Goal) and work.hold and work.hold.by not in (OWNER, FACTORY):
        return []  # It stands still already, on a question that a hold must not erase.
    at = f" at {work.commit[:12]}" if isinstance(work, Task) and work.commit else ""
    return [facts.Held(Hold(OWNER, (reason or "held") + at, how=how))]


def tell(text: str) -> Sequence[Fact]:
    return [facts.Said(OWNER, words(text, "message"))]


def answer(work: Task | Goal, text: str) -> Sequence[Fact]:
    _require_not_taken_over(work)
    if isinstance(work, Task) and work.referral:
        return [*tell(text), facts.Retried()]
    if not work.hold or work.hold.by == OWNER:
        raise Refused(f"{work.id} has asked nothing; `factory tell {work.id}` sends it a message")
    return [*tell(text), facts.Released()]


def retry(work: Task | Goal, policy: Policy) -> Sequence[Fact]:
    """It ends a takeover only if a coder goes on in that checkout. Otherwise the owner's commits would be passed by."""
    if isinstance(work, Task) and work.change and not lifecycle.setback(work, policy):
        _require_not_taken_over(work)
    return [facts.Retried()]


def edit(task: Task, brief: Brief) -> Sequence[Fact]:
    brief.validate()
    return [] if brief == task.brief else [facts.TaskEdited(brief, OWNER)]
