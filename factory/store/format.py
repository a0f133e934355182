"""Opening the database: only ours, and only in a format that this version knows."""

import sqlite3
from contextlib import closing
from pathlib import Path

from factory.domain.errors import BadInput, FactoryError, IntegrityError
from factory.domain.text import shorten
from factory.host.locks import held

APPLICATION_ID = int.from_bytes(b"FCTY")
VERSION = 1
BUSY_SECONDS = 60


class Foreign(BadInput):
    """The file is no log of ours, or no longer one."""


class Damaged(IntegrityError):
    def __init__(self, flaw: object, what: object = "the database") -> None:
        fix = "put a backup in its place with `factory restore FILE`"
        super().__init__(f"{what} is damaged ({shorten(str(flaw), 200)}); {fix}")


def connect(path: Path, *, read_only: bool = False) -> sqlite3.Connection:
    """Create or migrate the file if need be. Any other file is refused before a byte of it is written."""
    if _version(path) != VERSION:
        _upgrade(path)
    connection = _open(path, "ro" if read_only else "rw")
    connection.execute("pragma synchronous = full")
    return connection


def _open(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True, check_same_thread=False)


def _version(path: Path) -> int | None:
    if not path.exists():
        return None
    try:
        with closing(_open(path, "ro")) as probe:
            ours, version = probe.execute("select * from pragma_application_id, pragma_user_version").fetchone()
            probe.execute("select sql from sqlite_schema").fetchall()  # SQLite takes any bytes for a column's name.
    except UnicodeDecodeError as error:  # SQLite's complaint quotes the schema.
        raise Damaged("its schema is not text", path) from error
    except sqlite3.DatabaseError as error:
        if _code(error) != "SQLITE_NOTADB":
            raise explain(error, path) from error
        ours, version = None, 0
    if ours != APPLICATION_ID:
        raise Foreign(f"{path} is not a Factory database; move it away, or point FACTORY_HOME at another folder")
    if version > VERSION:
        raise BadInput(f"{path} has format {version}, newer than this Factory's {VERSION}; upgrade Factory")
    return int(version)


def _upgrade(path: Path) -> None:
    from factory.store import schema

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with held(path.parent / "locks" / "schema", wait=True):
        match _version(path):
            case None:
                schema.create(path)
            case int(version) if version < VERSION:
                schema.migrate(path, version)


def is_damage(error: sqlite3.Error) -> bool:
    """Our statements are fixed, so a plain error means a table or a column that is gone, or JSON that is not."""
    undecodable = isinstance(error, sqlite3.OperationalError) and not _code(error)  # Python's own, for a row's text.
    return undecodable or _code(error).startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))


def _code(error: sqlite3.Error) -> str:
    return getattr(error, "sqlite_errorname", "")


def explain(error: sqlite3.Error, path: Path) -> FactoryError:
    if is_damage(error):
        return Damaged(error, path)
    return FactoryError(f"cannot use {path}: {error}; check that its disk is writable and has free space")
