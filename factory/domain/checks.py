"""What the factory runs on a tree, and what came of it."""

from typing import Literal

from factory.domain.record import Record
from factory.domain.text import counted


class Recipe(Record, frozen=True):
    """The commands of one check run. With the tree, they decide its result."""

    check: str | None
    proofs: tuple[str, ...] = ()
    setup: str | None = None
    services: str | None = None

    @property
    def commands(self) -> tuple[tuple[str, str], ...]:
        """What must pass, each as (kind, command)."""
        check = (("check", self.check),) if self.check else ()
        return (*check, *(("proof", proof) for proof in self.proofs))


class Step(Record, frozen=True):
    """One command of a recipe, as the factory saw it end."""

    kind: Literal["setup", "services", "check", "proof"]
    command: str
    exit_code: int
    seconds: float = 0
    tests: int | None = None
    """How many tests it says it ran; None where its output does not say."""
    timed_out: bool = False
    tail: str = ""
    """The end of its output, kept only when it did not pass."""

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and self.tests != 0 and not self.timed_out

    @property
    def summary(self) -> str:
        if self.timed_out:
            how = f"timed out after {self.seconds:.0f} s"
        elif self.exit_code:
            how = f"failed with exit code {self.exit_code}"
        elif self.tests == 0:
            how = "ran no tests"
        else:
            how = "passed" if self.tests is None else f"passed with {counted(self.tests, 'test')} run"
        return f"{self.kind} `{self.command}` {how}"


class Check(Record, frozen=True):
    """What the factory concluded about a task's commit, from one or more check runs."""

    commit: str
    recipe: Recipe
    passed: bool
    run: str | None = None
    steps: tuple[Step, ...] = ()
    baseline: tuple[Step, ...] = ()
    """The same commands on the base."""
    flaky: bool = False
    """A command both failed and passed on this very tree."""
    merged_with: str | None = None
    """Set when the commit passed alone, and failed only when merged with this base."""
    conflicts: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        if self.conflicts:
            return f"it conflicts with the base in {', '.join(self.conflicts)}"
        steps = "; ".join(step.summary for step in self.steps if self.passed or not step.passed)
        flaky = "; flaky: it also failed on the same tree" if self.flaky and self.passed else ""
        return ("merged with the base, " if self.merged_with else "") + steps + flaky
