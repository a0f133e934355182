"""What code has found out about a task's commit, for those who judge it: the roles and the owner."""

from collections.abc import Iterator
from typing import NamedTuple

from factory.domain import gate, paths
from factory.domain.checks import Check
from factory.domain.project import Policy
from factory.domain.task import Task, Verdict


class Evidence(NamedTuple):
    check: Check | None
    cautions: tuple[str, ...]
    """What passes the check and still deserves a look."""
    blemishes: tuple[str, ...]
    passes: tuple[Verdict, ...]
    fails: tuple[Verdict, ...]

    @classmethod
    def of(cls, task: Task, policy: Policy) -> "Evidence":
        check = gate.current_check(task, policy)
        cautions = (*(_of_check(check) if check and check.passed else ()), *_of_change(task, policy))
        passes = (*gate.passes(task, "reviewer"), *gate.passes(task, "qa"))
        return cls(check, cautions, tuple(gate.blemishes(task)), passes, tuple(gate.fails(task)))


def _of_check(check: Check) -> Iterator[str]:
    if check.flaky:
        yield "The check is flaky: it failed, and then passed, on this same tree."
    on_base = {(step.kind, step.command): step for step in check.baseline}
    for step in check.steps:
        before = on_base.get((step.kind, step.command))
        if step.kind == "proof" and before and before.passed:
            yield f"The proof `{step.command}` already passes on the base, so it shows nothing about this change."
        elif step.kind == "check" and step.tests is None:
            yield "The check does not say how many tests it ran: the count is unknown, and may be none."
        elif step.kind == "check" and before and (before.tests or 0) > (step.tests or 0):
            yield f"Fewer tests run than on the base: {step.tests}, down from {before.tests}."


def _of_change(task: Task, policy: Policy) -> Iterator[str]:
    if not (change := task.change):
        return
    yield from change.test_edits
    inside = set(paths.matching(change.paths, task.brief.scope))
    if task.brief.scope and (outside := [path for path in change.paths if path not in inside]):
        more = f" and {len(outside) - 20} more" if len(outside) > 20 else ""
        yield f"Outside the task's scope: {', '.join(outside[:20])}{more}."
    for reason in gate.reasons_to_ask(task, policy):
        if task.is_approved:
            yield f"The owner has approved that {reason}."
        else:
            yield f"The owner must approve it too, because {reason}."
