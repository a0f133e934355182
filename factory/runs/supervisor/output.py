"""What a run leaves in its own folder. All of it is bounded, free of control codes, and redacted."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from factory.domain.progress import Progress
from factory.domain.text import every_string, plain, shorten
from factory.domain.transcript import Entry
from factory.host import atomic
from factory.host.secrets import redact
from factory.runs.jobs import Report

BUNDLE = "work.bundle"
LOG = "output.log"
PROGRESS = "progress.json"
TRANSCRIPT = "transcript.jsonl"

MAX_ENTRY = 32_000
"""Characters."""
MAX_TRANSCRIPT = 16_000_000
MAX_END = 256_000
"""Bytes kept from each end of one command's output."""
PROGRESS_INTERVAL = 0.25


def clean(text: str, known: Sequence[str]) -> str:
    """Control codes go first, since one inside a credential would hide it from redaction."""
    return redact(plain(text), known)


def excerpt(text: str, known: Sequence[str], limit: int) -> str:
    """The first cut bounds the work. The second takes with it any credential that the first one split."""
    return shorten(clean(shorten(text, limit + 16_000), known), limit)


def cleaned(report: Report, known: Sequence[str]) -> Report:
    return msgspec.convert(every_string(msgspec.to_builtins(report), lambda text: clean(text, known)), Report)


class Transcript:
    """A line of JSON for each entry, with its time as `at`. When the file is full, its middle makes room."""

    def __init__(self, folder: Path, known: Sequence[str]) -> None:
        self._path = folder / TRANSCRIPT
        self._known = known

    def append(self, entry: Entry) -> Entry:
        """Returns the entry as it was stored."""
        tool = entry.tool and excerpt(entry.tool, self._known, 200)
        entry = Entry(entry.kind, excerpt(entry.text, self._known, MAX_ENTRY), tool)
        with self._path.open("ab") as file:
            file.write(_line(entry))
            size = file.tell()
        if size > MAX_TRANSCRIPT:
            self._drop_middle(size)
        return entry

    def _drop_middle(self, size: int) -> None:
        with self._path.open("r+b") as file, self._path.open("rb") as tail:
            tail.seek(size - MAX_TRANSCRIPT // 4)
            tail.readline()
            file.seek(MAX_TRANSCRIPT // 4)
            file.readline()
            file.write(_line(Entry("notice", "The middle of this transcript was cut to save space.")))
            shutil.copyfileobj(tail, file)
            file.truncate()


def _line(entry: Entry) -> bytes:
    return msgspec.json.encode({"at": round(time.time(), 3), **msgspec.to_builtins(entry)}) + b"\n"


class ProgressFile:
    def __init__(self, folder: Path) -> None:
        self._path = folder / PROGRESS
        self._written = self.latest = Progress(at=0)

    def update(self, **changes: Any) -> None:
        """Usage and session are written at once: after a SIGKILL, nothing else remembers them."""
        self.latest = msgspec.structs.replace(self.latest, at=time.time(), **changes)
        if changes.keys() - {"activity"}:
            self.flush()
        self.catch_up()

    def catch_up(self) -> None:
        if time.time() - self._written.at >= PROGRESS_INTERVAL:
            self.flush()

    def flush(self) -> None:
        if self.latest is not self._written:
            atomic.write(self._path, msgspec.json.encode(self.latest))
            self._written = self.latest


class Ends:
    """The head and the tail of a stream of any length."""

    def __init__(self) -> None:
        self._head, self._tail, self._size = bytearray(), bytearray(), 0

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        room = MAX_END - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[:-MAX_END]

    def text(self) -> str:
        head, tail = self._head, self._tail
        if self._size > len(head) + len(tail):
            # Half a credential would not be recognised, so the words at the cut go too.
            head, tail = head.rstrip(_WORD), tail.lstrip(_WORD)
            head += f"\n[{self._size - len(head) - len(tail)} bytes cut]\n".encode()
        return (head + tail).decode(errors="replace")


_WORD = bytes(range(0x21, 0x7F))
