"""Keys and values as TOML spells them, for messages."""

import re
from collections.abc import Iterable

import msgspec

Key = tuple[str, ...]


def spell(value: object) -> str:
    """A string, number or list. JSON's spelling is also TOML's, and keeps a line break from breaking the message."""
    return msgspec.json.format(msgspec.json.encode(value).decode(), indent=0)


def dotted(key: Key) -> str:
    return ".".join(part if re.fullmatch(r"[\w-]+", part, re.ASCII) else spell(part) for part in key)


def nearest(name: str, choices: Iterable[str]) -> str:
    """The choice that was probably meant, or else all of them."""
    from difflib import get_close_matches

    choices = list(choices)
    if close := get_close_matches(name.lower(), choices, n=1):
        return f"did you mean {dotted((close[0],))}?"
    return f"expected one of: {', '.join(dotted((choice,)) for choice in choices)}" if choices else "there is none"
