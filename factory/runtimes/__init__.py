"""The agent CLIs that can do a role's work. Importing this package is cheap; only `load` imports an adapter."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from factory.domain.config import FORGE_TOKENS, RuntimeConfig

if TYPE_CHECKING:
    from factory.runtimes.base import Runtime

_ADAPTERS = {
    "claude": "claude.runtime:Claude",
    "codex": "codex:Codex",
    "cursor": "cursor:Cursor",
    "acp": "acp:Acp",
    "command": "command:Command",
}


def load(config: RuntimeConfig) -> "Runtime":
    runtime: Runtime = resolve_name(f"{__name__}.{_ADAPTERS[config.kind]}")(config)
    return runtime


def check_ready(config: RuntimeConfig) -> None:
    """Raises a `FactoryError` with the fix if no agent could start. It starts no process and calls no model."""
    from factory.runtimes import requirements

    requirements.check(config)


def names_a_secret(variable: str) -> bool:
    return any(word in variable.upper() for word in ("KEY", "TOKEN", "SECRET", "PASSWORD"))


def credentials(config: RuntimeConfig | None = None) -> list[str]:
    """The environment's model keys, and the secrets that `config` passes on. A saved login is never read."""
    from factory.runtimes.claude.account import VARIABLES
    from factory.runtimes.keys import DEFAULTS

    config = config or RuntimeConfig()
    passed = [name for name in config.env if names_a_secret(name)]
    names = dict.fromkeys([*passed, config.key_env or "", *VARIABLES, *DEFAULTS.values(), *FORGE_TOKENS, "NOMAD_TOKEN"])
    return [value for name in names if (value := os.environ.get(name, "").strip())]
