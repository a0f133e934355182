"""The key that pays for the model."""

import os

from factory.domain.config import RuntimeConfig
from factory.runtimes.failure import RuntimeFailure

DEFAULTS = {"codex": "OPENAI_API_KEY", "cursor": "CURSOR_API_KEY"}


def variable(config: RuntimeConfig) -> str | None:
    """The key of a provider is not sent to another endpoint unless the owner names it."""
    return config.key_env or (None if config.base_url else DEFAULTS.get(config.kind))


def find(config: RuntimeConfig) -> str | None:
    """None for an endpoint that takes no key."""
    if not (name := variable(config)):
        return None
    if not (key := read(name)):
        raise RuntimeFailure("login", f"The {config.kind} runtime has no key. Set {name}.")
    return key


def read(name: str) -> str:
    key = os.environ.get(name, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise RuntimeFailure("login", f"{name} holds characters that no key has. Set it again.")
    return key
