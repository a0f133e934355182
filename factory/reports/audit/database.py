"""Holding the database up against one that this version of the code has just made."""

import sqlite3
from contextlib import closing
from functools import cache
from itertools import zip_longest

from factory.domain.errors import IntegrityError
from factory.store.views import TABLES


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
    for table in TABLES.values():
        columns = [name for _, name, *_ in rebuilt.execute(f"pragma table_info({table})")]
        query, id = f"select {', '.join(columns)} from {table} order by 1", columns.index("id")
        for stored, derived in zip_longest(real.execute(query), rebuilt.execute(query)):
            if stored == derived:
                continue
            if derived is None:
                raise IntegrityError(f"the view `{table}` has {stored[id]}, and the log does not")
            if stored is None or stored[id] != derived[id]:
                raise IntegrityError(f"the view `{table}` does not have {derived[id]} where the log puts it")
            odd = [name for name, one, other in zip(columns, stored, derived, strict=True) if one != other]
            raise IntegrityError(f"the view `{table}` disagrees with the log on {derived[id]}, in {', '.join(odd)}")
