"""Text from agents and their commands, made safe to show."""

import re
from collections.abc import Callable
from typing import Any

_UNPRINTABLE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]"  # colours and cursor movement
    r"|\x1b[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)"  # titles, links, the clipboard
    r"|\x1b[ -/]*+[0-~]"  # every other escape
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
    r"|[\u202a-\u202e\u2066-\u2069]"  # reorder what follows them
    r"|[\ud800-\udfff]"  # halves of a character, which JSON allows and UTF-8 does not
)


def plain(text: str) -> str:
    """Strip whatever a terminal would obey rather than show. Newlines and tabs stay."""
    return _UNPRINTABLE.sub("", text)


def shorten(text: str, limit: int) -> str:
    """Keep both ends of a long text, within `limit` characters, and say how much is missing."""
    if len(text) <= limit:
        return text
    keep = max(limit - 40, 2) // 2
    return f"{text[:keep]} [{len(text) - 2 * keep} characters cut] {text[-keep:]}"


def every_string(value: Any, change: Callable[[str], str]) -> Any:
    """Plain data, with that change made to each string in it."""
    if isinstance(value, dict):
        return {every_string(key, change): every_string(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [every_string(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
