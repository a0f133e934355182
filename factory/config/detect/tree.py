"""A commit's files, as detection reads them: a manifest that is missing or broken says nothing."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from factory.domain.record import Record

MAX_READS = 200
"""Source files that one question may open."""

_NOT_OURS = re.compile(r"(^|/)(\.[^/]+|node_modules|vendor|third_party|venv|testdata|fixtures|examples?)/")


class Proposal(Record, frozen=True):
    setup: str | None = None
    check: str | None = None


class Tree(NamedTuple):
    files: frozenset[str]
    read: Callable[[str], str | None]

    def first(self, *names: str) -> str | None:
        return next((name for name in names if name in self.files), None)

    def sources(self, pattern: str) -> list[str]:
        """The project's own files whose path matches."""
        return sorted(name for name in self.files if re.search(pattern, name) and not _NOT_OURS.search(name))

    def text(self, name: str) -> str:
        return (self.read(name) or "").removeprefix("\ufeff") if name in self.files else ""

    def manifest(self, name: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table(parse(self.text(name)))
        except (ValueError, RecursionError):
            return {}


def table(value: object, *path: str) -> dict[str, Any]:
    """The table at that path, or an empty one."""
    if not isinstance(value, dict):
        return {}
    return table(value.get(path[0]), *path[1:]) if path else value


def chain(*commands: str | None) -> str | None:
    return " && ".join(filter(None, commands)) or None


def hide(tree: Tree, folder: str) -> str | None:
    """A command that keeps what is installed in `folder` out of commits, unless the project sees to that."""
    ignored = folder in (line.strip().strip("/") for line in tree.text(".gitignore").splitlines())
    return None if ignored else f"echo '*' > {folder}/.gitignore"
