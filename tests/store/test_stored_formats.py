"""What a release stored opens, whole, in every later one. Never remake one of these files.

Each holds a seed of the simulation, and then every kind of fact that the seed lacked. If the audit of one fails, the
views are now derived differently: that is a new format, whose migration derives them again.
"""

import gzip
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from factory.domain import lifecycle, task
from factory.reports import listings
from factory.reports.audit import audit
from factory.store import Store, format, schema

HERE = Path(__file__).parent


@pytest.fixture
def path(tmp_path):
    (tmp_path / "factory.db").write_bytes(gzip.decompress((HERE / "format-1.db.gz").read_bytes()))
    return tmp_path / "factory.db"


def test_each_format_has_a_stored_database():
    expected = {f"format-{n}.db.gz" for n in range(1, format.VERSION + 1)}
    assert {path.name for path in HERE.glob("*.db.gz")} == expected


def test_a_database_of_format_1_opens_whole(path):
    with closing(Store.open(path)) as store:
        assert str(store.head()) == "470 f2cbff3f19703cc95711b167fe9187f773c80960850304f9b9532b5646624266"
        assert len({row.event.fact.kind for row in store.rows()}) == 57
        statuses = Counter(each["status"] for each in listings.tasks(store))
        assert statuses == {"cancelled": 2, "held": 1, "merged": 5, "todo": 1}
        assert (len(listings.goals(store)), len(listings.runs(store, chores=True))) == (3, 77)
        assert audit(store, (), None).problem is None


def test_a_release_that_words_things_differently_shows_its_own_words_and_finds_no_break(path, monkeypatch):
    of_task = lifecycle.of_task
    monkeypatch.setattr(lifecycle, "of_task", lambda *args: of_task(*args)._replace(reason="new", command="words"))
    monkeypatch.setattr(task, "cancellation", lambda by, reason: "called off")
    with closing(Store.open(path)) as store:
        assert {(each["reason"], each["command"]) for each in listings.tasks(store)} == {("new", "words")}
        assert store.task(listings.tasks(store, status="cancelled")[0]["id"]).end_reason == "called off"
        assert audit(store, (), None).problem is None


def test_a_later_format_keeps_a_copy_and_derives_the_views_again(path, monkeypatch):
    with closing(sqlite3.connect(path)) as old:
        old.executescript("update tasks set title = 'As derived before'")
    for module in (format, schema):
        monkeypatch.setattr(module, "VERSION", module.VERSION + 1)
    with closing(Store.open(path)) as store:
        assert (store.value("pragma user_version"), audit(store, (), None).problem) == (format.VERSION, None)
    with closing(sqlite3.connect(f"{path}.v1.bak")) as copy:
        assert copy.execute("select distinct title from tasks").fetchall() == [("As derived before",)]
