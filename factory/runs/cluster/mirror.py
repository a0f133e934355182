"""Keeping a run's own folder in step with its worker's. Each line is parsed, bounded and redacted again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from factory.domain.progress import Progress
from factory.domain.transcript import Entry
from factory.domain.usage import Usage
from factory.host.nomad.shapes import File
from factory.runs.cluster.line import Line
from factory.runs.cluster.protocol import DENIALS, Denial
from factory.runs.jobs import Listener
from factory.runs.supervisor import output
from factory.runs.supervisor.output import LOG, PROGRESS, TRANSCRIPT, ProgressFile, clean, excerpt

T = TypeVar("T")

MAX_DENIALS = 1000
"""Each is an event in the log. The transcript shows them all."""
_PIECE = 1 << 20


class Mirror:
    def __init__(self, folder: Path, listener: Listener, known: Sequence[str]) -> None:
        self.progress = ProgressFile(folder)
        self._folder, self._listener, self._known = folder, listener, known
        self._transcript = output.Transcript(folder, known)
        self._offsets = dict.fromkeys((TRANSCRIPT, LOG, DENIALS), 0)
        self._progress_seen: File | None = None
        self._denials = 0

    def tell(self, activity: str) -> None:
        if activity != self.progress.latest.activity:
            self.progress.update(activity=activity)
            self.progress.flush()

    def catch_up(self, line: Line) -> None:
        self._copy_progress(line)
        for denial in self._records(line, DENIALS, Denial):
            self._denials += 1
            if self._denials <= MAX_DENIALS:
                self._listener.denied(*(excerpt(text, self._known, 2000) for text in msgspec.structs.astuple(denial)))
        for entry in self._records(line, TRANSCRIPT, Entry):
            self._transcript.append(entry)
        for lines in self._news(line, LOG):
            with (self._folder / LOG).open("a", encoding="utf-8") as log:
                log.write(clean(lines.decode(errors="replace"), self._known))

    def _copy_progress(self, line: Line) -> None:
        if (file := line.files.get(PROGRESS)) == self._progress_seen:
            return
        with suppress(msgspec.DecodeError, UnicodeError):
            theirs = msgspec.json.decode(line.read(PROGRESS, 0, _PIECE), type=Progress)
            session = theirs.session and excerpt(theirs.session, self._known, 200)
            usage = self.at_least_as_seen(theirs.usage)
            self.progress.update(activity=excerpt(theirs.activity, self._known, 300), usage=usage, session=session)
            self._progress_seen = file

    def at_least_as_seen(self, claimed: Usage) -> Usage:
        """A worker cannot take back what it has spent, or give the budget a refund."""
        seen = self.progress.latest.usage
        return Usage(
            max(seen.input, claimed.input),
            max(seen.output, claimed.output),
            max(seen.cache_read, claimed.cache_read),
            max(seen.cache_write, claimed.cache_write),
            seen.usd if claimed.usd is None else max(seen.usd or 0, claimed.usd),
        ).bounded()

    def _records(self, line: Line, name: str, shape: type[T]) -> Iterator[T]:
        for lines in self._news(line, name):
            for each in lines.splitlines():
                with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # Torn by a cut in a long transcript.
                    yield msgspec.json.decode(each, type=shape)

    def _news(self, line: Line, name: str) -> Iterator[bytes]:
        """The whole lines that the file has gained."""
        size = line.files[name].size if name in line.files else 0
        if name != TRANSCRIPT:  # That one makes room for itself, by shrinking.
            size = min(size, output.MAX_TRANSCRIPT)
        self._offsets[name] = max(min(self._offsets[name], size), size - output.MAX_TRANSCRIPT)
        while (offset := self._offsets[name]) < size:
            piece = line.read(name, offset, min(size - offset, _PIECE))
            if not (lines := piece[: piece.rfind(b"\n") + 1] or (piece if len(piece) == _PIECE else b"")):
                return
            self._offsets[name] += len(lines)
            yield lines
