"""What the Tab key offers for a value. It makes no factory, and where one is broken it offers nothing."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress

import click

from factory.domain.errors import FactoryError
from factory.domain.ids import Kind
from factory.host.home import Home
from factory.store import Store

NEWEST = 30


def ids(kinds: Sequence[Kind], _context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    newest = "select id from {}s where id like ? order by number desc limit ?"
    return [id for kind in kinds for id in _ids(newest.format(kind), f"{typed}%", NEWEST)]


def projects(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [name for name in _ids("select id from projects order by id") if name.startswith(typed)]


def settings(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    from factory.config import keys, load

    with suppress(FactoryError):
        return [key for key in keys.every(keys.plain(load(Home.locate()))) if key.startswith(typed)]
    return []


def _ids(query: str, *params: object) -> list[str]:
    database = Home.locate().database
    with suppress(FactoryError, sqlite3.Error, OSError):
        if database.exists():
            with closing(Store.open(database, read_only=True)) as store:
                return [row["id"] for row in store.query(query, *params)]
    return []
