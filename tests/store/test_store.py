import hashlib
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from factory.domain import facts
from factory.domain.errors import BadInput, IntegrityError
from factory.domain.task import Brief
from factory.domain.work import About
from factory.store import Store
from factory.store.format import VERSION


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it's a home?" / "factory.db"


@pytest.fixture
def store(path):
    with closing(Store.open(path)) as opened:
        for number in (1, 2):
            opened.append(About("shop", task=f"T-000{number}"), facts.TaskFiled(Brief(f"Task {number}")))
        yield opened


@pytest.mark.parametrize(
    "statement",
    [
        "update events set body = '{}' where seq = 1",
        "delete from events where seq = 2",
        "delete from events",
        "insert or replace into events (seq, at, kind, body, hash) values (2, 0, 'paused', '{}', '')",
        "insert into events (seq, at, kind, body, hash) values (0, 0, 'paused', '{}', '')",
        "insert into events (seq, at, kind, body, hash) values (4, 0, 'paused', '{}', '')",
    ],
)
def test_the_log_only_grows_at_its_end(store, path, statement):
    before = list(store.rows())
    with closing(sqlite3.connect(path)) as other, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        other.execute(statement)
    assert list(store.rows()) == before


def test_each_hash_covers_its_event_and_the_hash_before_it(store):
    previous = "0" * 64
    for row in store.rows():
        text = f"{previous}\n{row.seq}\n{round(row.at * 1000)}\ntask_filed\nshop\n\n{row.task}\n\n{row.body}"
        assert row.hash == hashlib.sha256(text.encode()).hexdigest()
        previous = row.hash
    assert store.head() == (2, previous)


def test_an_event_edited_behind_the_triggers_is_not_replayed(store):
    store.connection.execute("drop trigger events_are_not_updated")
    store.connection.execute("update events set body = replace(body, 'Task 1', 'Other')")
    with pytest.raises(IntegrityError, match="event 1"):
        store.replay_task("T-0001")


def test_an_event_and_its_views_are_written_together_or_not_at_all(store):
    head = store.head()
    with pytest.raises(IntegrityError), store.transaction():
        store.append(About("shop", task="T-0001"), facts.Cancelled("owner", ""))
        assert store.value("select status from tasks where number = 1") == "cancelled"
        store.append(About("shop", task="T-0009"), facts.Released())
    assert (store.head(), store.task("T-0001").end) == (head, None)


def test_the_database_is_private_and_durable(store, path):
    assert (path.parent.stat().st_mode & 0o777, path.stat().st_mode & 0o777) == (0o700, 0o600)
    assert (store.value("pragma journal_mode"), store.value("pragma synchronous")) == ("wal", 2)


def execute(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def newer(path):
    Store.open(path).close()
    execute(path, f"pragma user_version = {VERSION + 1}")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (newer, "upgrade Factory"),
        (lambda path: execute(path, "create table events (note); pragma user_version = 1"), "not a Factory database"),
        (lambda path: execute(path, "pragma journal_mode = wal; create table notes (text)"), "not a Factory database"),
        (lambda path: path.write_text("A shopping list.\n" * 100), "not a Factory database"),
    ],
    ids=["newer", "foreign", "foreign in WAL mode", "not SQLite"],
)
def test_a_newer_or_foreign_database_is_refused_untouched(path, make, message):
    path.parent.mkdir()
    make(path)
    before = path.read_bytes(), path.stat().st_mtime_ns
    with pytest.raises(BadInput, match=message):
        Store.open(path)
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before


WRITER = """
import sys
from pathlib import Path
from factory.domain import facts
from factory.domain.task import Brief
from factory.domain.work import About
from factory.store import Store

print(flush=True)
sys.stdin.read()
store = Store.open(Path(sys.argv[1]))
for _ in range(5):
    with store.transaction():
        store.append(About("shop", task=store.next_id("task")), facts.TaskFiled(Brief("A task")))
"""


def test_twenty_processes_open_a_new_database_at_once(path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path], **pipes) for _ in range(20)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        with writer:
            assert (writer.stderr.read(), writer.wait()) == (b"", 0)
    with closing(Store.open(path)) as store:
        assert [store.replay_task(row.task).id for row in store.rows()] == [f"T-{n:04}" for n in range(1, 101)]
