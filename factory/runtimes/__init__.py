"""The agent CLIs that can do a role's work. Importing this package is cheap; only `load` imports an adapter."""

import os
from typing import TYPE_CHECKING

from factory.domain.config import RuntimeConfig

if TYPE_CHECKING:
    from factory.runtimes.base import Runtime

_SECRET_WORDS = ("KEY", "TOKEN", "SECRET", "PASSWORD")


def load(config: RuntimeConfig) -> "Runtime":
    match config.kind:
        case "claude":
            from factory.runtimes.claude.runtime import Claude

            return Claude(config)
        case "command":
            from factory.runtimes.command import Command

            return Command(config)


def check_ready(config: RuntimeConfig) -> None:
    """Raises a `FactoryError` with the fix if no agent could start. It starts no process and calls no model."""
    from factory.runtimes import installation
    from factory.runtimes.claude import account, program

    if config.kind == "claude":
        account.find(config)
    installation.locate(program.command(config) if config.kind == "claude" else config.command)


def credentials(config: RuntimeConfig | None = None) -> list[str]:
    """The environment's model keys, and the secrets that `config` passes on. A saved login is never read."""
    from factory.runtimes.claude.account import VARIABLES

    passed = [name for name in (config.env if config else ()) if any(word in name.upper() for word in _SECRET_WORDS)]
    return [value for name in (*passed, *VARIABLES) if (value := os.environ.get(name, "").strip())]
