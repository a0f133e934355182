"""Everything that an agent is given."""

from typing import Any

import msgspec

from factory.domain.config import AgentRole

INSTRUCTION_FILES = ("CLAUDE.md", "AGENTS.md")


class Criterion(msgspec.Struct, frozen=True):
    id: str
    text: str


class TaskBrief(msgspec.Struct, frozen=True):
    id: str
    title: str
    spec: str
    criteria: tuple[Criterion, ...]


class GoalBrief(msgspec.Struct, frozen=True):
    id: str
    title: str
    request: str
    criteria: tuple[Criterion, ...]
    gaps: tuple[str, ...] = ()
    """What the last audit found missing."""


class Packet(msgspec.Struct, frozen=True):
    role: AgentRole
    run: str
    goal: GoalBrief | None
    task: TaskBrief | None
    instructions: str
    """The role's standing prompt and the repository's own: the same for each run, so that it can be cached."""
    prompt: str
    """This run's work in full."""
    follow_up: str
    """What is new since the last run: all that a resumed conversation needs."""
    schema: dict[str, Any]
    """The JSON schema of the result."""
