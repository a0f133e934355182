"""The words that a plan is written in."""

from typing import NamedTuple

from factory.domain.facts import Fact
from factory.domain.goal import Goal
from factory.domain.run import Order, Run
from factory.domain.task import Task
from factory.domain.work import About


class Start(NamedTuple):
    about: About
    order: Order


class Stop(NamedTuple):
    run: Run
    reason: str


class Kill(NamedTuple):
    run: Run


class Log(NamedTuple):
    """Append what follows from the log as it is."""

    about: About
    facts: tuple[Fact, ...]


class CatchUp(NamedTuple):
    """Merge the base into a task's branch, without a model."""

    task: Task


class Describe(NamedTuple):
    """Work out whether a task's commit edits the check that the project now has."""

    task: Task


class Land(NamedTuple):
    """Put these tasks before the gate, and if it admits them, decide their landing."""

    project: str
    tasks: tuple[str, ...]
    tree: str


class Settle(NamedTuple):
    """Carry out a landing that has been decided, or find that it already has been."""

    project: str


class Recur(NamedTuple):
    schedule: str
    skip: bool


Action = Start | Stop | Kill | Log | CatchUp | Describe | Land | Settle | Recur


class Wait(NamedTuple):
    subject: str
    reason: str
    command: str = ""
    """What moves it on."""
    owner: bool = False
    """Nothing but the owner is expected to."""
    until: float | None = None
    news: bool = False
    """The owner should hear of it, though it will pass by itself."""


class Want(NamedTuple):
    """A run that is due. The spawn gate turns it into a Start or a Wait."""

    work: Task | Goal
    order: Order


Step = Action | Wait | Want


class Plan(NamedTuple):
    actions: tuple[Action, ...]
    waits: tuple[Wait, ...]
    running: int = 0

    @property
    def settled(self) -> bool:
        """Nothing more will happen soon unless the owner acts."""
        return not (self.actions or self.running or any(wait.until and not wait.owner for wait in self.waits))

    @property
    def deadline(self) -> float | None:
        """When time alone changes the plan."""
        return min((wait.until for wait in self.waits if wait.until is not None), default=None)


def log(about: About, *facts: Fact) -> Log:
    return Log(about, facts)
