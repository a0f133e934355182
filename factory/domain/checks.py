"""What the factory runs on a tree, and what came of it."""

from typing import Literal

from factory.domain.record import Record


class Recipe(Record, frozen=True):
    """The commands of one check run. With the tree, they decide its result."""

    check: str | None
    proofs: tuple[str, ...] = ()
    setup: str | None = None
    services: str | None = None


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
