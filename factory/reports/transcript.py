"""Reading a run's transcript, or a check's output, a page at a time while it grows."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import msgspec

from factory.domain.record import Record
from factory.domain.run import Run, is_agent
from factory.domain.transcript import Kind
from factory.host.home import Home

PAGE = 256_000
"""Bytes. It holds the longest entry that a supervisor writes."""


class Line(Record, frozen=True):
    kind: Kind | Literal["log"]
    """`log` is a stretch of a command's output. The others are an agent's entries."""
    text: str
    tool: str | None = None
    at: float | None = None


class Page(Record, frozen=True):
    lines: list[Line]
    offset: int
    """Where the next page starts."""
    more: bool
    """Whether there may be another page already."""


def read(home: Home, run: Run, offset: int = 0) -> Page:
    """From `offset` on, but for a line that is still being written. Nothing if the run's files are gone."""
    name, parse = ("transcript.jsonl", _entries) if is_agent(run.role) else ("output.log", _output)
    try:
        with os.fdopen(os.open(home.run(run.id) / name, os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            size = file.seek(0, os.SEEK_END)
            start = file.seek(max(0, min(offset, size)))  # A full transcript shrinks.
            data = file.read(PAGE)
    except OSError:  # Gone, or a link to somewhere else.
        return Page([], 0, more=False)
    more = len(data) == PAGE
    lines = data[: data.rfind(b"\n") + 1]
    whole = (lines or data) if more else data if run.ended else lines
    return Page(list(parse(whole)), start + len(whole), more)


def _entries(data: bytes) -> Iterator[Line]:
    for line in data.splitlines():
        with suppress(msgspec.DecodeError, UnicodeError):  # Torn by a full disk, or by the cut in a long transcript.
            yield msgspec.json.decode(line, type=Line)


def _output(data: bytes) -> Iterator[Line]:
    if data:
        yield Line("log", data.decode(errors="replace").removesuffix("\n"))
