"""The words that an invented history is written in."""

from typing import Literal, NamedTuple

Setback = Literal["check", "reviewer", "qa"]


class Sketch(NamedTuple):
    """A task, the one file that it changes, and how it will go."""

    project: str
    title: str
    path: str
    before: str
    after: str
    accept: tuple[str, ...]
    objection: str
    """What a reviewer or QA finds, if one sends it back."""
    spec: str = ""
    org: str | None = None
    needs: tuple[int, ...] = ()
    """The places, in its goal, of the sketches that merge first."""
    setbacks: tuple[Setback, ...] = ()
    denials: int = 0
    stops: Literal["coder", "check", "qa", "judge", "approval", "queue", "landing"] | None = None
    """Where it still is when the history ends."""
    quiet: float = 0
    """For how many seconds the run at which it stops has been silent."""


class Wish(NamedTuple):
    project: str
    request: str
    title: str = ""
    success: tuple[str, ...] = ()
    sketches: tuple[Sketch, ...] = ()
    question: str = ""
    org: str | None = None
