import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from factory.domain.run import Run
from factory.host import processes
from factory.store.log import COLUMNS, GENESIS, Row
from factory.store.schema import TRIGGERS
from factory.store.views import VIEWS
from tests.queue.support import approved
from tests.support import repos
from tests.support.factory import Shop


class Books(Shop):
    """A shop whose database can be edited behind the factory's back."""

    def sql(self, script):
        with closing(sqlite3.connect(self.home.database)) as db:
            db.executescript(script)

    @contextmanager
    def unguarded(self):
        """The triggers are put back afterwards, as a careful forger would."""
        self.sql("".join(f"drop trigger events_are_{what};" for what in ("not_updated", "not_deleted", "appended")))
        yield
        self.sql(TRIGGERS)

    def rewrite(self, edit):
        """Replace the log with `edit(rows)`, under fresh hashes and with views to match."""
        with self.unguarded(), self.store() as store, store.transaction():
            rows, previous = edit(list(store.rows())), GENESIS
            for table in ("events", *VIEWS):
                store.connection.execute(f"delete from {table}")
            for seq, row in enumerate(rows, 1):
                previous = (row := row._replace(seq=seq)).digest(previous)
                marks = ", ".join("?" * len(Row._fields))
                store.connection.execute(f"insert into events ({COLUMNS}) values ({marks})", (*row[:-1], previous))
                store.views.apply(row.event)

    def seq(self, kind):
        with self.store() as store:
            return store.value("select min(seq) from events where kind = ?", kind)


@pytest.fixture(scope="session")
def landed(tmp_path_factory):
    """One task by agents, a commit of the owner's, and then a task of the owner's."""
    with Shop(tmp_path_factory.mktemp("landed")) as shop:
        shop.add()
        shop.run()
        repos.commit(shop.repo, {"notes.txt": "mine\n"}, "Take notes")
        approved(shop, {"b.txt": "b\n"})
        shop.run()
        with shop.store() as store:
            started = [run.process for run in store.views.where(Run) if run.process]
        shop.until(lambda: not any(map(processes.is_alive, started)))  # The last to end removes the database's WAL.
    return shop


@pytest.fixture
def books(landed, tmp_path):
    """A copy of that, to spoil."""
    with Books(tmp_path, files={}) as copy:
        shutil.rmtree(copy.repo)
        shutil.copytree(landed.repo, copy.repo)
        shutil.copytree(landed.home.root, copy.home.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.pipe"))
        copy.configure()
        yield copy
