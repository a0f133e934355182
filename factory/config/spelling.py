"""Keys and values as TOML spells them, for messages."""

import re
from collections.abc import Iterable

import msgspec

from factory.domain.errors import BadInput

Key = tuple[str, ...]


def spell(value: object) -> str:
    """A string, number or list. JSON's spelling is also TOML's, and keeps a line break from breaking the message."""
    return msgspec.json.format(msgspec.json.encode(value).decode(), indent=0)


def dotted(key: Key) -> str:
    return ".".join(part if re.fullmatch(r"[\w-]+", part, re.ASCII) else spell(part) for part in key)


def require_name(name: str, of: str) -> None:
    """A new name must need no quotes, as a key or in a shell."""
    if not re.fullmatch(r"\w[\w-]{0,63}", name, re.ASCII):
        raise BadInput(f"{name[:80]!r} will not do as a {of}'s name; use letters, digits, - and _")


def nearest(name: str, choices: Iterable[str]) -> str:
    """The choice that was probably meant, or else all of them."""
    from difflib import get_close_matches

    choices = list(choices)
    if close := get_close_matches(name.lower(), choices, n=1):
        return f"did you mean {dotted((close[0],))}?"
    return f"expected one of: {', '.join(dotted((choice,)) for choice in choices)}" if choices else "there is none"
