"""What a caller asks of a sandbox."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from factory.domain.errors import FactoryError

# The same in every sandbox, so that a cached virtualenv with an editable install works in any checkout.
INSIDE = {
    "checkout": Path("/workspace/checkout"),
    "home": Path("/workspace/home"),
    "tmp": Path("/tmp"),
    "agent": Path("/workspace/agent"),
}
CONTROL = Path("/run/factory")


class SandboxError(FactoryError):
    """The sandbox did not start, so the command never ran."""


class Mount(NamedTuple):
    host: Path
    inside: Path
    writable: bool = False


@dataclass(frozen=True)
class ModelEndpoint:
    """A model's API, and the headers that carry its real key. They are added outside the sandbox."""

    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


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
