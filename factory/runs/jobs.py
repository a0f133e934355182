"""The seam between the coordinator and a supervisor: a job goes in, a report comes out.

A supervisor knows no database, and jobs and reports are plain JSON, so it may be on another machine.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Protocol

from msgspec import Meta

from factory.domain.checks import Recipe, Step
from factory.domain.config import ProjectConfig, RoleConfig, RuntimeConfig
from factory.domain.packet import Packet
from factory.domain.record import Record
from factory.domain.run import Ending as Ending
from factory.domain.usage import Allowance, Usage, Window

Commit = Annotated[str, Meta(pattern=r"^[0-9a-f]{40}\Z")]
"""From a stranger, a name that git would resolve is not good enough."""


class Site(NamedTuple):
    """Where on this machine a job is done."""

    objects: Path
    """The clone's `objects/`: all that a sandbox sees of it."""
    workspace: Path
    """Made if missing, reused if not. Whoever made the site removes it."""
    output: Path
    """The run's own folder."""
    cache: Path
    """The project's cache of finished set-ups."""
    hidden: tuple[Path, ...]
    """Never visible in a sandbox: the factory's home and the owner's repositories."""


class Source(Record, frozen=True):
    """The checkout that a job works in."""

    project: ProjectConfig
    sandboxed: bool
    commit: str
    base: str
    """The base's commit, which the checkout knows as the branch `base_name`."""
    base_name: str
    branch: str | None = None
    """For a coder, the branch to commit on. Other checkouts are detached."""


class AgentJob(Record, frozen=True, tag=True):
    source: Source
    packet: Packet
    runtime: RuntimeConfig
    role: RoleConfig
    """The owner's settings for the role, with `model` set to a name or a tier."""
    allowance: Allowance
    patience: float
    """Seconds that one command may take. The watchdog's limits follow from it."""
    session: str | None = None
    """The conversation to resume."""
    stale_trees: tuple[str, ...] = ()
    """For a coder, trees that are no answer: the fork's, and any on which a fail stands."""
    attachments: dict[str, str] = {}
    """Files to put in the agent's `$HOME/packet/`, by name: the whole of whatever its prompt cuts short."""


class CheckJob(Record, frozen=True, tag=True):
    source: Source
    recipe: Recipe
    patience: float
    """Seconds that one command may take."""


Job = AgentJob | CheckJob


class Report(Record, frozen=True):
    ending: Ending
    detail: str = ""
    """For any ending but `done`: the cause and the fix, in a sentence or two."""
    result: dict[str, Any] | None = None
    steps: tuple[Step, ...] = ()
    head: Commit | None = None
    """The commit that a coder's checkout was left on. Its objects are in the run's `work.bundle`."""
    usage: Usage = Usage()
    session: str | None = None
    window: Window | None = None
    retry_at: float | None = None
    refused_hosts: tuple[str, ...] = ()
    slept: bool = False
    """The machine was suspended meanwhile, so the run was not at work for as long as the clock says."""


class Listener(Protocol):
    """The coordinator, as a running job hears and reaches it."""

    def denied(self, tool: str, call: str, reason: str) -> None: ...

    def messages(self) -> Sequence[str]:
        """What the owner has told this agent since the last call."""
