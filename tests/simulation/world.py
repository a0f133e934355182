"""The `World` and `Launcher` protocols, and the real store in memory."""

import sqlite3
import tempfile
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from factory.domain.errors import FactoryError
from factory.domain.machine import Machine
from factory.store import Store
from tests.simulation.chaos import require
from tests.simulation.forge import LocalForge, RemoteForge
from tests.simulation.oracle import Oracle
from tests.simulation.worker import Worker

GB = 1 << 30
MAX_READS = 50
"""Snapshots in one tick, which takes one or two in each pass."""


@cache
def _template():
    template = sqlite3.connect(":memory:")
    with tempfile.TemporaryDirectory() as folder, closing(Store.open(Path(folder, "factory.db"))) as real:
        real.connection.backup(template)
    return template


def _blank_database():
    connection = sqlite3.connect(":memory:", isolation_level=None)
    _template().backup(connection)
    return connection


class WatchedStore(Store):
    """Each transaction has an instant before it and one before its commit. The oracle hears what was committed."""

    def __init__(self, world):
        super().__init__(_blank_database(), lambda: world.chaos.now)
        self.world, self.pending, self.reads = world, [], 0

    @contextmanager
    def transaction(self, mode="immediate"):
        if self.connection.in_transaction:
            yield
            return
        self.world.instant()
        self.reads += mode == "deferred"
        require(self.reads <= MAX_READS, "a tick settles in a few passes")
        self.pending = []
        with super().transaction(mode):
            yield
            self.world.instant()
        for about, fact in self.pending:
            self.world.oracle.logged(about, fact)

    def append(self, about, *facts):
        with self.transaction():
            super().append(about, *facts)
            self.pending += [(about, fact) for fact in facts]


class Launcher:
    def __init__(self, world):
        self.world, self.chaos = world, world.chaos
        self.workers = []
        """All that there have been. A pid is an index."""

    @property
    def living(self):
        return [worker for worker in self.workers if worker.alive]

    def start(self, run):
        self.world.instant()
        if self.chaos.strikes("failed spawn"):
            raise FactoryError("cannot fork")
        for _ in range(1 + self.chaos.strikes("double spawn")):
            self.workers.append(worker := Worker(self.world, run, len(self.workers)))
        self.world.instant()
        return worker.process

    def is_alive(self, run):
        self.world.instant()
        return bool(run.process) and self.workers[run.process.pid].alive

    def stop(self, run):
        self.world.instant()
        if run.process:
            self.workers[run.process.pid].terminated = True

    def kill(self, run):
        self.world.instant()
        if run.process:
            self.workers[run.process.pid].alive = False


class World:
    def __init__(self, chaos, config):
        self.chaos = chaos
        self.config_file = config
        self.config = config
        """As the tick last read it."""
        self.store = WatchedStore(self)
        self.launcher, self.oracle = Launcher(self), Oracle(self)
        self.forges = {
            name: (LocalForge if project.repo.startswith("/") else RemoteForge)(name, self)
            for name, project in config.projects.items()
        }
        self.folders = set()
        """The holders of workspaces."""
        self.progress_files = {}
        self.last_moment = lambda: None
        """Called when the queue has been lined up, and when the base is about to move."""

    def instant(self):
        self.chaos.instant(locked=self.store.connection.in_transaction)

    def reload(self):
        self.config = self.config_file

    def is_remote(self, project):
        return self.forges[project].remote

    def repository(self, project):
        return self.forges[project]

    def machine(self):
        self.instant()
        return Machine(GB // 2 if self.chaos.strikes("busy machine") else 64 * GB, 0.1, 100 * GB)

    def workspaces(self):
        self.instant()
        busy = {worker.run.holder for worker in self.launcher.living if worker.claimed}
        return {holder: holder in busy for holder in sorted(self.folders)}

    def progress(self, run):
        self.instant()
        return self.progress_files.get(run)
