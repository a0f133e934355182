"""Holding the database up against one that this version of the code has just made."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from itertools import zip_longest

from factory.domain.errors import IntegrityError
from factory.store.views import VIEWS


def scratch() -> sqlite3.Connection:
    """An empty database with the real schema. SQLite spills it to a file that vanishes with the connection."""
    connection = sqlite3.connect("", isolation_level=None)
    connection.executescript(f"pragma journal_mode = off; {_schema()}")
    return connection


@cache
def _schema() -> str:
    from sqlite_utils import Database

    from factory.store.schema import migrations

    with closing(Database(memory=True, execute_plugins=False)) as db:
        migrations.apply(db)
        return db.schema


def verify_file(real: sqlite3.Connection, fresh: sqlite3.Connection) -> None:
    """The gate finds events through indexes, so one that omits a row could hide a fail."""
    triggers = "select name, sql from sqlite_schema where type = 'trigger'"
    if odd := set(real.execute(triggers)) ^ set(fresh.execute(triggers)):
        raise IntegrityError(f"the trigger {min(odd)[0]} was dropped, altered or added, so the log is unguarded")
    if (answer := real.execute("pragma integrity_check(1)").fetchone()[0]) != "ok":
        raise IntegrityError(f"the database is damaged: {answer}")


def compare_views(real: sqlite3.Connection, rebuilt: sqlite3.Connection) -> None:
    for table in VIEWS:
        info = rebuilt.execute("select name, pk from pragma_table_info(?)", (table,)).fetchall()
        columns, key = [name for name, _ in info], [name for name, place in info if place]
        query = f"select {', '.join(columns)} from {table} order by {', '.join(key)}"
        for rows in zip_longest(real.execute(query), rebuilt.execute(query), fillvalue=()):
            if rows[0] != rows[1]:
                stored, derived = (dict(zip(columns, row, strict=False)) for row in rows)
                difference = _difference(stored, derived, key)
                raise IntegrityError(f"the view `{table}` {difference}; `factory audit --rebuild` derives it again")


def _difference(stored: Mapping[str, object], derived: Mapping[str, object], key: Sequence[str]) -> str:
    def name(row: Mapping[str, object]) -> object:
        return row.get("id") or tuple(row[column] for column in key)

    if not derived:
        return f"has {name(stored)}, and the log does not"
    if not stored or name(stored) != name(derived):
        return f"does not have {name(derived)} where the log puts it"
    odd = [column for column in derived if stored[column] != derived[column]]
    return f"disagrees with the log on {name(derived)}, in {', '.join(odd)}"
