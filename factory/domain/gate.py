"""The gate rule: whether a task may land. Whatever is missing, malformed or unknown means no."""

from factory.domain import paths
from factory.domain.change import Change
from factory.domain.checks import Check
from factory.domain.project import Policy
from factory.domain.pull import Ci
from factory.domain.record import Record
from factory.domain.task import Task, Verdict, VerdictRole
from factory.domain.text import counted


class Condition(Record, frozen=True):
    name: str
    met: bool
    evidence: str


def conditions(task: Task, policy: Policy) -> tuple[Condition, ...]:
    return (
        _open(task),
        _clean(task),
        _checked(task, policy),
        _passed(task, policy, "reviewer"),
        _passed(task, policy, "qa"),
        _passed(task, policy, "judge"),
        _independent(task),
        _unopposed(task),
        _approved(task, policy),
        *([ci(task)] if policy.hosted else []),
    )


def admits(task: Task, policy: Policy) -> bool:
    return all(condition.met for condition in conditions(task, policy))


def current_check(task: Task, policy: Policy) -> Check | None:
    """A check holds for one commit, and for the commands that it ran."""
    check = task.check
    return check if check and check.commit == task.commit and check.recipe == policy.recipe(task) else None


def passes(task: Task, role: VerdictRole) -> list[Verdict]:
    """A pass holds for one commit and one revision of the task."""
    return [
        verdict
        for verdict in task.verdicts
        if verdict.role == role
        and verdict.passed
        and not verdict.void
        and (verdict.commit, verdict.revision) == (task.commit, task.revision)
    ]


def fails(task: Task) -> list[Verdict]:
    """A fail holds for a tree, so neither an empty commit nor a reworded task gets past it."""
    tree = task.change and task.change.tree
    return [verdict for verdict in task.verdicts if not verdict.passed and not verdict.void and verdict.tree == tree]


def missing_passes(task: Task, policy: Policy, role: VerdictRole) -> int:
    runs = {verdict.run for verdict in passes(task, role)}
    if None in runs:  # The owner stood in, which counts for every review that was wanted.
        return 0
    return max(0, (policy.reviewers if role == "reviewer" else 1) - len(runs))


def current_ci(task: Task) -> Ci | None:
    return task.pull.ci if task.pull and task.pull.ci.commit == task.commit else None


def ci(task: Task) -> Condition:
    """The repository's own CI, on a pull request that holds the task's commit."""
    if task.pull and task.pull.from_fork and task.pull.commit != task.commit and not current_ci(task):
        return Condition("ci", False, "code from a fork is pushed for CI only once every other condition is met")
    if not (task.pull and (found := current_ci(task))):
        return Condition("ci", False, "the repository's CI has not been read for this commit")
    green = found.state == "green" and task.pull.commit == task.commit
    return Condition("ci", green, f"the repository's CI is {found.state}: {found.detail}")


def blemishes(task: Task) -> list[str]:
    """What must never land, unless the owner calls it a false alarm."""
    if not task.change:
        return []
    secrets = [secret for secret in task.change.secrets if secret.fingerprint not in task.false_alarms]
    markers = [path for path in task.change.markers if path not in task.false_alarms]
    return [f"a secret ({secret.kind}) in {secret.path}:{secret.line}" for secret in secrets] + [
        f"conflict markers in {path}" for path in markers
    ]


def reasons_to_ask(task: Task, policy: Policy) -> list[str]:
    """Why this change needs the owner's approval on top of its verdicts."""
    if not (change := task.change):
        return []
    reasons = []
    if protected := paths.matching(change.paths, policy.protected):
        reasons.append(f"it changes protected paths ({', '.join(protected[:10])})")
    if change.check_edits:
        reasons.append(f"it changes what defines the check ({', '.join(change.check_edits)})")
    if change.revives:
        reasons.append(f"it would bring back {change.revives[:12]}, which the base no longer has")
    if change.outside_lfs:
        reasons.append(f"it puts LFS files into git's own history ({', '.join(change.outside_lfs[:10])})")
    if change.lines > policy.max_diff_lines or not change.lists_every_path:
        reasons.append(f"it is large ({_size(change)})")
    if policy.approve_all:
        reasons.append('the project has autonomy = "approve"')
    return reasons


def _size(change: Change) -> str:
    return f"{counted(change.lines, 'line')} in {counted(change.files, 'file')}"


def _open(task: Task) -> Condition:
    if task.end == "cancelled":
        return Condition("open", False, f"cancelled {task.end_reason}")
    if task.hold:
        return Condition("open", False, f"held by the {task.hold.by}: {task.hold.reason}")
    return Condition("open", True, "neither held nor cancelled")


def _clean(task: Task) -> Condition:
    if not task.change:
        return Condition("change", False, "nothing is committed yet")
    found = "; ".join(blemishes(task))
    size = _size(task.change)
    return Condition(
        "change", not found, found or f"commit {task.change.commit[:12]}, revision {task.revision}, {size}"
    )


def _checked(task: Task, policy: Policy) -> Condition:
    if not policy.check:
        return Condition("check", False, "the project has no check")
    if not (check := current_check(task, policy)):
        return Condition("check", False, "not run on this commit")
    return Condition("check", check.passed, f"{check.run}: {check.summary}" if check.run else check.summary)


def _passed(task: Task, policy: Policy, role: VerdictRole) -> Condition:
    missing = missing_passes(task, policy, role)
    given = [
        f"{verdict.run or 'the owner'} passed it: {verdict.summary}".removesuffix(": ")
        for verdict in passes(task, role)
    ]
    lacking = [f"{missing} more needed" if given else "no pass for this commit and revision"] if missing else []
    return Condition(role, not missing, "; ".join(given + lacking))


def _independent(task: Task) -> Condition:
    roles: tuple[VerdictRole, ...] = ("reviewer", "qa", "judge")
    runs = [verdict.run for role in roles for verdict in passes(task, role) if verdict.run]
    if shared := sorted({run for run in runs if runs.count(run) > 1 or run in task.authors}):
        return Condition("independent", False, f"{', '.join(shared)} wrote the change, or gave two verdicts")
    return Condition("independent", True, "each verdict is from a run of its own, and none is the author's")


def _unopposed(task: Task) -> Condition:
    standing = [f"{verdict.role} {verdict.run or ''}".strip() + f": {verdict.objections[0]}" for verdict in fails(task)]
    standing += ["a collaborator's comment has not been dealt with"] if task.comments else []
    return Condition("unopposed", not standing, "; ".join(standing) or "no fail stands on this tree")


def _approved(task: Task, policy: Policy) -> Condition:
    if task.is_approved:
        return Condition("approval", True, "the owner approved this commit")
    reasons = "; ".join(reasons_to_ask(task, policy))
    return Condition("approval", not reasons, reasons or "none needed")
