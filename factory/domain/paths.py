"""Patterns of paths, written as in `.gitignore`."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from factory.domain.errors import BadInput


@lru_cache(maxsize=256)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(patterns).match_file


@lru_cache(maxsize=256)
def matching(paths: tuple[str, ...], patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Remembered, since every look at a task that is near the gate asks again."""
    return tuple(filter(_matcher(patterns), paths)) if patterns else ()


def validate(patterns: Sequence[str]) -> None:
    """Plain patterns are always sound, and are not worth loading the library for."""
    for pattern in patterns:
        try:
            if re.search(r"[\[\\!]", pattern):
                _matcher((pattern,))
        except (ValueError, re.error):
            raise BadInput(
                f"`{pattern[:80]}` is not a pattern as in .gitignore; put / between folders, and \\ before a plain ["
            ) from None


def overlap(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether two scopes may share a file. It errs towards yes, which costs only waiting."""
    stems = [[re.split(r"[*?\[]", pattern.lstrip("/"))[0] for pattern in scope] for scope in (ours, theirs)]
    return any(a.startswith(b) or b.startswith(a) for a in stems[0] for b in stems[1])
