"""The tables, as migrations. The format version is the number of them that have been applied."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database, Migrations

from factory.store import tallies
from factory.store.format import APPLICATION_ID, VERSION
from factory.store.store import Store

migrations = Migrations("factory")

TRIGGERS = """
create trigger events_are_not_updated before update on events
begin select raise(abort, 'the log is append-only'); end;
create trigger events_are_not_deleted before delete on events
begin select raise(abort, 'the log is append-only'); end;
-- INSERT OR REPLACE gets past the two above.
create trigger events_are_appended before insert on events
when new.seq is not (select coalesce(max(seq), 0) + 1 from events)
begin select raise(abort, 'the log is append-only'); end;
"""


@migrations()
def create_the_log_and_its_views(db: Database) -> None:
    about = {"project": str, "goal": str, "task": str}
    cost = {"tokens": int, "usd": float}
    events = {"seq": int, "at": float, "kind": str, **about, "run": str, "body": str, "hash": str}
    db.table("events").create(events, pk="seq", not_null={"at", "kind", "body", "hash"}, strict=True)
    db.executescript(TRIGGERS)

    work = {"number": int, "id": str, "project": str, "org": str, "title": str, "status": str}
    work |= {"created": float, "moved": float, **cost}
    db.table("goals").create({**work, "record": str}, pk="number")
    db.table("tasks").create({**work, "goal": str, "record": str}, pk="number")
    run = {"number": int, "id": str, "role": str, **about, "runtime": str, "model": str, "tree": str}
    run |= {"started": float, "ended": float, "outcome": str, **cost}
    db.table("runs").create({**run, "record": str}, pk="number")
    db.table("projects").create({"id": str, "record": str}, pk="id")
    db.table("controls").create({"id": str, "record": str}, pk="id")
    waits = {"subject": str, "reason": str, "command": str, "owner": bool, "until": float, "news": bool}
    db.table("waits").create(waits, pk="subject")
    zeros = dict.fromkeys(tallies.MEASURES, 0)
    db.table("tallies").create(tallies.KEY | dict.fromkeys(zeros, int), pk=tuple(tallies.KEY), defaults=zeros)

    _index(db)


def _index(db: Database) -> None:
    """An index on one column also orders its rows by age, which is how a filtered page is found."""
    for table, column in (("events", "goal"), ("events", "task"), ("events", "run"), ("runs", "tree")):
        db.execute(f"create index {table}_by_{column} on {table} ({column}) where {column} is not null")
    work = ("status", "project", "org", "title", "tokens moved status project org")
    indexes = {
        "events": ("kind", "project"),
        "goals": work,
        "tasks": (*work, "goal", "status moved", "project status"),
        "runs": ("task", "goal", "role", "ended tokens usd"),
    }
    for table, keys in indexes.items():
        for key in keys:
            db.table(table).create_index(key.split())


def create(path: Path) -> None:
    """Built aside and renamed, so that no process ever opens half a database."""
    draft = path.with_suffix(".draft")
    for stale in path.parent.glob(f"{draft.name}*"):
        stale.unlink()
    os.close(os.open(draft, os.O_CREAT, 0o600))
    _apply(draft)
    draft.replace(path)


def migrate(path: Path, version: int) -> None:
    with closing(sqlite3.connect(path)) as old, closing(sqlite3.connect(f"{path}.v{version}.bak")) as backup:
        old.backup(backup)
    _apply(path)


def _apply(path: Path) -> None:
    """The views are derived afresh, so a migration need only shape them. Cut short, all of it is done again."""
    with closing(Database(path, execute_plugins=False)) as db:
        migrations.apply(db)
        Store(db.conn).rebuild()
        db.execute(f"pragma application_id = {APPLICATION_ID}")
        db.execute(f"pragma user_version = {VERSION}")
        db.enable_wal()
