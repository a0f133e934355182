"""What the client remembers between runs. Losing it costs some requests, and changes no decision."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from factory.host import atomic

MAX_ANSWERS = 500


class Memo(msgspec.Struct):
    """What was last read from one pull request, and written to it."""

    updated: float = 0
    noticed: float = 0
    """When that time of update was first seen."""
    read: float = 0
    looked: float = 0
    """When its CI was last read."""
    ignored: set[str] = set()
    comment: int | None = None
    written: dict[str, str] = {}
    gate_written: float = 0


class Memory(msgspec.Struct):
    answers: dict[str, tuple[str, Any]] = {}
    """The ETag and the body for each request, the least recently used first."""
    pulls: dict[str, Memo] = {}
    issues: dict[int, float] = {}
    """Labelled issues that were passed over, and when each had last been updated."""
    newest_update: float = 0
    not_before: float = 0
    limited: int = 0
    """Rate limits in a row."""
    wrote: float = 0

    @classmethod
    def load(cls, path: Path) -> "Memory":
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=cls)
        return cls()

    def save(self, path: Path) -> None:
        self.answers = dict(list(self.answers.items())[-MAX_ANSWERS:])
        atomic.write(path, msgspec.json.encode(self))
