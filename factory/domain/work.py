"""What tasks and goals have in common: agents spend on them, people talk about them, and they can be held."""

from typing import Literal, NamedTuple

from factory.domain.record import Record
from factory.domain.usage import Usage

OWNER = "owner"
FACTORY = "factory"

MAX_FAULTS = 5


class About(NamedTuple):
    """The records that an event concerns."""

    project: str | None = None
    goal: str | None = None
    task: str | None = None
    run: str | None = None

    @property
    def subject(self) -> str:
        return self.task or self.goal or self.project or FACTORY


class Hold(Record, frozen=True):
    by: str
    """The owner, the factory or a role."""
    reason: str
    escalates: bool = False
    """Whether the goal's lead and director may rule on it before it reaches the owner."""
    how: Literal["hold", "stop", "takeover"] = "hold"
    """The command with which the owner set it."""


class Message(Record, frozen=True):
    sender: str
    text: str


class Conversation(Record, frozen=True):
    runtime: str
    session: str


class Effort(Record, frozen=True):
    """How the runs on a task or goal have been going."""

    usage: Usage = Usage()
    spent: Usage = Usage()
    """The part of `usage` that counts against the budget: since the owner last said to retry."""
    faults: int = 0
    """Runs in a row that the machine cut short."""
    last_fault: str = ""
    faulted_at: float = 0
    reprieves: int = 0
    """Further tries that it has been given, long apart, after being held for its faults."""
    conversation: Conversation | None = None
    """The coder's or the boss's, to resume."""


def cancellation(by: str, reason: str) -> str:
    return f"by the {by}: {reason}" if reason else f"by the {by}"
