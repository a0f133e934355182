"""The seam between a supervisor and an agent CLI: a turn goes in, a reply comes out, and an observer hears the rest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, get_args

from factory.domain.config import Tier
from factory.domain.packet import Packet
from factory.domain.transcript import Entry
from factory.domain.usage import Allowance, Usage, Window
from factory.guard.policy import Decision, ToolCall
from factory.host.sandbox import Box, ModelEndpoint
from factory.runtimes.failure import RuntimeFailure

__all__ = ["Needs", "Observer", "Reply", "Runtime", "RuntimeFailure", "Turn"]


class Turn(NamedTuple):
    """One message to an agent, and the terms on which it works until it answers."""

    packet: Packet
    text: str
    """What is new: `packet.prompt`, `packet.follow_up` or a complaint about the last result."""
    allowance: Allowance
    """What this turn may spend."""
    patience: float
    """Seconds that one command may take."""
    session: str | None = None
    """The conversation to resume."""
    model: str | None = None
    """A model's name or a tier."""
    tools: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    mcp_servers: Mapping[str, dict[str, Any]] = {}

    @property
    def whole_text(self) -> str:
        """What to send to an agent that remembers nothing."""
        if self.text in (self.packet.prompt, self.packet.follow_up):
            return self.packet.prompt
        return f"{self.packet.prompt}\n\n{self.text}"

    def model_among(self, models: Mapping[Tier, str]) -> str | None:
        """A tier's model, or else the name as it was given."""
        return next((model for tier, model in models.items() if tier == self.model), self.model)

    def named_model(self, models: Mapping[Tier, str]) -> str | None:
        """For a CLI that knows no tiers: one that has no model borrows another's. None leaves the choice to the CLI."""
        if self.model in (None, *get_args(Tier)):
            tiers = (self.model, "standard", "strong", "light")
            return next((model for wanted in tiers for tier, model in models.items() if tier == wanted), None)
        return self.model


class Reply(NamedTuple):
    result: dict[str, Any] | None
    """As the agent gave it: nothing has validated it yet."""
    session: str | None = None


class Needs(NamedTuple):
    """What a runtime asks of the sandbox."""

    readable: tuple[Path, ...] = ()
    mounts: Mapping[Path, Path] = {}
    """Writable files or folders of this machine, by their path inside."""
    env: Mapping[str, str] = {}
    hosts: tuple[str, ...] = ()
    model: ModelEndpoint | None = None


class Observer(Protocol):
    """The supervisor, as a runtime reaches it. All calls are made on the event loop's thread."""

    def record(self, entry: Entry) -> None:
        """The runtime records every kind of entry, prompts, messages and denials included."""

    def stirred(self) -> None:
        """A sign of life that makes no entry."""

    def session(self, session: str) -> None:
        """Called as soon as the conversation has an id."""

    def spent(self, usage: Usage) -> None:
        """More usage, never a total: the sum of these calls is what was used, even if the turn is cut short."""

    def window(self, window: Window) -> None: ...

    def permit(self, call: ToolCall) -> Decision:
        """The guard's answer. If this raises, the tool does not run."""

    async def message(self) -> str:
        """Wait for the owner's next message. Cancelled when the turn ends, and must lose nothing by that."""


class Runtime(Protocol):
    def needs(self, turn: Turn) -> Needs:
        """Asked once, before the sandbox opens. Raises `RuntimeFailure` if the agent could not start."""

    async def converse(self, turn: Turn, box: Box, observer: Observer) -> Reply:
        """Run the agent until it answers, or raise `RuntimeFailure`. Cancelling this stops the agent.

        A session that cannot be resumed gives way to a fresh one, which is sent `turn.whole_text`.
        """
