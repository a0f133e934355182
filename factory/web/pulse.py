"""Telling open pages that something has changed. One watcher serves all of them, and only while there are any."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from pathlib import Path

from factory.domain.errors import FactoryError
from factory.host.home import Home
from factory.store import Store

INTERVAL = 0.2
HEARTBEAT = 10
"""Seconds. Ages and the machine's headroom change with no event."""
RUN_FILES = ("progress.json", "transcript.jsonl", "output.log")


class Pulse:
    def __init__(self, home: Home) -> None:
        self.stopped = False
        self._home = home
        self._listeners: set[asyncio.Event] = set()
        self._watcher: asyncio.Task[None] | None = None

    async def stream(self) -> AsyncIterator[str]:
        """Server-sent events. The first comes at once, for whatever happened since the page was drawn."""
        changed = asyncio.Event()
        self._listeners.add(changed)
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            while not self.stopped:
                yield "retry: 1000\ndata: changed\n\n"
                await changed.wait()
                changed.clear()
        finally:
            self._listeners.discard(changed)

    async def _watch(self) -> None:
        while self._listeners:
            with (
                suppress(sqlite3.Error, FactoryError, OSError),  # The pages will say what is wrong.
                closing(Store.open(self._home.database, read_only=True)) as store,
            ):
                await self._follow(store)
            self._tell()
            await asyncio.sleep(INTERVAL)

    async def _follow(self, store: Store) -> None:
        """For one heartbeat. Opening the database afresh after each one finds a file that has been restored."""
        until, seen = time.monotonic() + HEARTBEAT, None
        while self._listeners and not self.stopped and time.monotonic() < until:
            if (state := self._state(store)) != seen:
                seen = state
                self._tell()
            await asyncio.sleep(INTERVAL)

    def _state(self, store: Store) -> object:
        runs = store.query("select id from runs where ended is null")
        files = [self._home.run(run["id"]) / name for run in runs for name in RUN_FILES]
        files += [self._home.config, self._home.root / "audit.json"]
        return store.value("pragma data_version"), [_stamp(path) for path in files]

    def _tell(self) -> None:
        for changed in self._listeners:
            changed.set()


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
