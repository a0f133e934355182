"""The agent CLIs that can do a role's work. Importing this package is cheap; only `load` imports an adapter."""

from typing import TYPE_CHECKING

from factory.domain.config import RuntimeConfig

if TYPE_CHECKING:
    from factory.runtimes.base import Runtime


def load(config: RuntimeConfig) -> "Runtime":
    match config.kind:
        case "claude":
            from factory.runtimes.claude import Claude

            return Claude(config)
        case "command":
            from factory.runtimes.command import Command

            return Command(config)
