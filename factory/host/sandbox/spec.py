"""What a caller asks of a sandbox."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from factory.domain.errors import FactoryError

if TYPE_CHECKING:
    from http.client import HTTPResponse

# The same in every sandbox, so that a cached virtualenv with an editable install works in any checkout.
INSIDE = {
    "checkout": Path("/workspace/checkout"),
    "home": Path("/workspace/home"),
    "tmp": Path("/tmp"),
    "agent": Path("/workspace/agent"),
}
CONTROL = Path("/run/factory")
DUMMY_KEY = "added-outside-the-sandbox"
"""What an agent holds in place of its model's key."""


class SandboxError(FactoryError):
    """The sandbox did not start, so the command never ran."""


class Mount(NamedTuple):
    host: Path
    inside: Path
    writable: bool = False


class ModelTap(Protocol):
    """Overhears a model's answers. It is called on the proxy's threads."""

    def read(self, response: "HTTPResponse") -> Iterator[bytes]:
        """The response's body, in pieces that are passed on as they come."""

    def unanswered(self, cause: str) -> None: ...


@dataclass(frozen=True)
class ModelEndpoint:
    url: str
    key: str | None = field(default=None, repr=False)
    """Added outside the sandbox: wherever a request's header has the dummy, or else as a bearer token."""
    tap: ModelTap | None = None


@dataclass(frozen=True)
class Spec:
    workspace: Path
    """Holds checkout/, home/, tmp/ and agent/. Missing ones are made."""
    enabled: bool = True
    writable: bool = True
    """Whether the checkout can be written."""
    readable: Sequence[Path] = ()
    """Shown read-only at their own paths, even under a hidden one."""
    hidden: Sequence[Path] = ()
    """Kept out even where a system folder, a toolchain or a readable path holds them."""
    network: Literal["open"] | Sequence[str] = ()
    """`name`, `name:port` and `*.domain` entries; or "open", for any host but this machine and its link."""
    ports: Sequence[int] = ()
    """Ports of the host's loopback that appear on the sandbox's."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    model: ModelEndpoint | None = None
    mounts: Sequence[tuple[Path, Path, bool]] = ()
    services: str | None = None
    """A shell command that starts before the main one and ends with the sandbox."""
