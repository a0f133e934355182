"""What the recorded check runs say of a tree, and whose fault it is when that is red."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from factory.domain.checks import Recipe, Step
from factory.domain.run import Run

MAX_BASE_RECHECKS = 8


class TreeOutcome(NamedTuple):
    colour: Literal["unknown", "green", "red"]
    steps: tuple[Step, ...] = ()
    """The latest result of each command."""
    runs: tuple[Run, ...] = ()
    """Where those results are from."""
    reds: tuple[Run, ...] = ()
    """Every run in which one of the commands failed."""

    @property
    def flaky(self) -> bool:
        return self.colour == "green" and bool(self.reds)


def assess(runs: Sequence[Run], recipe: Recipe, since: float = 0) -> TreeOutcome:
    """This is the cache of results: by tree, set-up and command. Failures from before `since` count as not yet run."""
    latest: dict[tuple[str, str], tuple[Run, Step]] = {}
    reds = []
    for run in runs:
        results = _results(run, recipe)
        if not all(step.passed for step in results.values()):
            reds.append(run)
        latest |= {command: (run, step) for command, step in results.items()}
    known = [(run, step) for run, step in latest.values() if step.passed or run.started >= since]
    failed = [(run, step) for run, step in known if not step.passed]
    steps = tuple(dict.fromkeys(step for _, step in known))
    sources = tuple({run.id: run for run, _ in failed or known}.values())
    if failed:
        return TreeOutcome("red", steps, sources, tuple(reds))
    return TreeOutcome("green" if len(known) == len(recipe.commands) else "unknown", steps, sources, tuple(reds))


def _results(run: Run, wanted: Recipe) -> dict[tuple[str, str], Step]:
    """A set-up that failed is the result of every command that it kept from running."""
    ran = run.order.recipe
    if not ran or (ran.setup, ran.services) != (wanted.setup, wanted.services):
        return {}
    steps = {(str(step.kind), step.command): step for step in run.steps}
    broken = next((step for step in run.steps if step.kind in ("setup", "services") and not step.passed), None)
    shared = [command for command in wanted.commands if command in ran.commands]
    return {command: step for command in shared if (step := steps.get(command, broken))}


class Diagnosis(NamedTuple):
    blame: Literal["change", "base"] | None = None
    """None until the checks below have been run."""
    check_change: bool = False
    check_base: bool = False


def diagnose(change: TreeOutcome, base: TreeOutcome, now: float) -> Diagnosis:
    """A change is blamed when it has failed twice, and the base has passed on this machine since the first time.

    One failure may be a flaky test. An older pass of the base would not show that the machine still works.
    """
    if base.colour == "red":
        times, since = len(base.reds), now - (base.reds[-1].ended or now)
        due = since >= 75 * 2**times  # After 5 minutes, then 10, and so on.
        if times == 1 or (times < MAX_BASE_RECHECKS and due):
            return Diagnosis(check_base=True)
        return Diagnosis("base")
    healthy_since = base.reds[-1].number if base.reds else 0
    reds = [run for run in change.reds if run.number > healthy_since]
    witnessed = base.colour == "green" and bool(reds) and base.runs[-1].number > reds[0].number
    if len(reds) >= 2 and witnessed:
        return Diagnosis("change")
    return Diagnosis(check_change=len(reds) < 2, check_base=bool(reds) and not witnessed)
