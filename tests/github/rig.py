"""An Office whose project is on the stand-in. Its `sync` and `land` runs are done in process, on a fake clock."""

import os
import time
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from factory.domain.errors import FactoryError
from factory.forges.github import client
from factory.reports.audit import Branch, audit
from factory.runs import chores, recorder
from factory.runs.hosted import sync
from factory.runs.jobs import Report
from tests.github.server import PREFIX, TOKEN, Server
from tests.github.stand_in import GitHub
from tests.support.office import Office
from tests.support.repos import git


@contextmanager
def hosted(shop, clock=time.time):
    """Move the shop's repository to a stand-in, which must have no complaint at the end."""
    git(shop.folder, "init", "-q", "--bare", "-b", "main", bare := shop.folder / "github/acme/shop.git")
    git(shop.repo, "push", "-q", bare, "main")
    server = Server(GitHub(bare, clock))
    shop.project(repo=f"file://{bare}", github_api=server.url + PREFIX)
    shop.env["GH_ENTERPRISE_TOKEN"] = TOKEN
    try:
        yield server
    finally:
        server.close()
        assert not server.mistakes, server.mistakes[0]


class Rig(Office):
    def __init__(self, shop):
        self._stack = ExitStack()
        self.server = self._stack.enter_context(hosted(shop, lambda: self.now))
        self.github, self.host = self.server.github, self.server.url.removeprefix("http://")
        super().__init__(shop, now=1_800_000_000.0)
        self._stack.enter_context(patch.dict(os.environ, GH_ENTERPRISE_TOKEN=TOKEN))
        self._stack.enter_context(patch.object(client, "sleep", self._sleep))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _sleep(self, seconds):
        self.now += seconds

    def project(self, **settings):
        self.shop.project(**settings)
        self.world.reload()

    def agents(self):
        for _ in range(50):
            running = super().agents()
            if not (due := [run for run in self.store.active_runs() if run.role in ("sync", "land")]):
                return running
            for run in due:
                self.perform(run)
        raise AssertionError("the factory never comes to rest")

    def perform(self, run):
        try:
            chores.do(self.store, self.world, run)
            recorder.record(self.store, run.id, Report("done"))
        except FactoryError as error:
            recorder.record(self.store, run.id, Report("fault", str(error)))

    def later(self, seconds=45):
        self.now += seconds
        return self.agents()

    def finish(self, id):
        """Everyone agrees, and time passes, until it has ended or waits for the owner."""
        for _ in range(12):
            self.until()
            if self.store.work(id).end or self.standing(id)["status"] == "held":
                break
            self.now += 45
        return self.status(id)

    def watch(self, seconds, meanwhile=lambda: None):
        """As under `factory up`: each sync run stays on to poll. `meanwhile` is called as the time passes."""
        end = self.now + seconds

        def sleep(nap):
            self.now += nap
            meanwhile()

        with patch.object(sync, "sleep", sleep), patch.object(sync, "driver", lambda home: self.now < end):
            self.later(5)

    def pull(self, id):
        self.github.refresh()
        return self.github.issues[self.store.task(id).pull.number]

    def wait_of(self, subject):
        self.agents()
        return next(iter(self.store.query("select * from waits where subject = ?", subject)), None)

    def facts(self, kind):
        return [row.event.fact for row in self.store.rows("kind = ?", kind)]

    def audit(self, excused=()):
        repository = self.world.repository("shop")
        base = repository.fetch()
        return audit(self.store, ["shop"], lambda _: Branch.of(repository.clone, base.name, base.commit), excused)
