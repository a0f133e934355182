"""Events as sentences."""

from factory.domain import facts as f
from factory.domain.facts import Event
from factory.domain.run import CHECKS, CHORES
from factory.domain.task import Verdict
from factory.domain.text import counted


def tell(event: Event) -> str | None:
    """None for bookkeeping, which someone who follows the work does not need."""
    return _of_goal(event) or _of_task(event) or _of_forge(event) or _of_run(event) or _of_owner(event)


def _of_goal(event: Event) -> str | None:
    match event.fact:
        case f.Requested(request):
            return f"requested: {request}"
        case f.GoalSet(title, success):
            return f"boss set the goal, with {counted(len(success), 'success criterion', 'success criteria')}: {title}"
        case f.Staffed(team):
            return f"director staffed it: {team}"
        case f.Planned(summary):
            return f"lead planned it: {summary}" if summary else "lead planned it"
        case f.GoalAudited(report, gaps):
            return f"pm found gaps: {'; '.join(gaps)}" if gaps else f"done: {report}"
        case f.Reverted(task):
            return f"owner reverts {task}"
        case f.Ruled(by, reason):
            return f"{by} ruled: {reason}"
    return None


def _of_task(event: Event) -> str | None:
    match event.fact:
        case f.TaskFiled(brief):
            return f"filed: {brief.title}"
        case f.TaskEdited(_, by):
            return f"{by} edited it"
        case f.Committed(change, by, summary):
            return f"{by} committed {change.commit[:8]}" + (f": {summary}" if summary else "")
        case f.RoundWasted(note):
            return f"the round came to nothing: {note}"
        case f.Checked(check):
            return check.summary if check.passed else f"sent back: {check.summary}"
        case f.VerdictGiven(verdict):
            return _verdict(verdict)
        case f.Disputed(argument):
            return f"coder disputes: {argument}"
        case f.Upheld(note):
            return note
        case f.RereviewOrdered(message):
            return f"judge said: {message}"
        case f.Merged(merge):
            return f"merged as {merge[:8]}"
    return None


def _of_forge(event: Event) -> str | None:
    match event.fact:
        case f.PullSeen(pull) if pull.ci.detail:
            return f"{pull.url or pull.branch}: CI is {pull.ci.state}: {pull.ci.detail}"
        case f.Commented(_, text):
            return f"on the pull request, {text}"
        case f.Answered(text):
            return f"coder answered: {text}"
        case f.MergedOutside(by, commit):
            return f"{by} merged it as {commit[:8]}, outside the gate"
    return None


def _verdict(verdict: Verdict) -> str:
    who = verdict.role if verdict.run or verdict.role == "owner" else f"owner, as {verdict.role},"
    did, words = ("passed it", verdict.summary) if verdict.passed else ("sent it back", verdict.objections[0])
    return f"{who} {did}: {words}".removesuffix(": ")


def _of_run(event: Event) -> str | None:
    match event.fact:
        case f.Placed(worker):
            return f"{event.about.run} is on the worker {worker.name}"
        case f.Denied(_, call, reason):
            return f"guard denied `{call}`: {reason}"
        case f.RunEnded(role, outcome, detail) if outcome not in ("done", "passed", "failed", "blocked", "unfinished"):
            return f"{role} {event.about.run} ended as {outcome}: {detail}"
        case f.RunStarted(order) if order.batch and order.role in CHECKS:
            return f"merge queue checks {', '.join(order.batch)} on the base"
        case f.RunStarted(order) if order.role not in (*CHECKS, *CHORES):
            return f"{order.role} started ({event.about.run})"
        case f.Unreachable(reason) | f.LandingAbandoned(str(reason)):
            return reason
    return None


def _of_owner(event: Event) -> str | None:
    match event.fact:
        case f.Held(hold):
            return f"held by the {hold.by}: {hold.reason}"
        case f.Cancelled(by, reason):
            return f"cancelled by the {by}" + (f": {reason}" if reason else "")
        case f.Said(sender, text):
            return f"{sender} said: {text}"
        case f.Approved(commit):
            return f"owner approved {commit[:8]}"
        case f.Noticed(subject, text) if event.about.goal is None:
            return f"{subject}: {text}"
        case f.Frozen() | f.Unfrozen() | f.Paused() | f.Resumed() | f.Released() | f.Retried():
            return event.fact.kind
    return None
