"""Lists of tasks, goals, runs and events. Each reads one page, newest last, however long the history."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from factory.domain.run import CHORES
from factory.store import Store
from factory.store.log import Row
from factory.store.views import OPEN_GOALS, OPEN_TASKS

Json = dict[str, Any]
PAGE = 100

_STANDING = """
    status,
    case when waits.subject is null or work.command != '' or status in ('merged', 'done', 'cancelled')
        then work.reason else waits.reason end as reason,
    case when work.command != '' or status in ('merged', 'done', 'cancelled')
        then work.command else coalesce(waits.command, '') end as command
"""
"""The log says where work stands; the last tick says what it is waiting for."""


def iso(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")


def matching(filters: Mapping[str, object]) -> tuple[str, list[object]]:
    """A condition that each column equals its value. The names come from code, never from a user."""
    given = {column: value for column, value in filters.items() if value is not None}
    return " and ".join([*(f"{column} = ?" for column in given), "1"]), list(given.values())


def tasks(store: Store, limit: int = PAGE, **filters: object) -> list[Json]:
    return work(store, "tasks", limit, *matching(filters))


def goals(store: Store, limit: int = PAGE, **filters: object) -> list[Json]:
    return work(store, "goals", limit, *matching(filters))


def open_work(store: Store, limit: int) -> list[Json]:
    return work(store, "goals", limit, OPEN_GOALS, []) + work(store, "tasks", limit, OPEN_TASKS, [])


def work(store: Store, table: str, limit: int, condition: str, params: Sequence[object]) -> list[Json]:
    extra = "goal, rounds," if table == "tasks" else ""
    columns = f"id, title, {_STANDING}, project, org, {extra} tokens, usd, created, moved"
    source = f"{table} as work left join waits on subject = id"
    return store.query(
        f"select {columns} from {source} where {condition} order by number desc limit ?", *params, limit
    )[::-1]


def runs(store: Store, limit: int = PAGE, chores: bool = False, **filters: object) -> list[Json]:
    condition, params = matching(filters)
    condition += "" if chores else f" and role not in {CHORES}"
    columns = "id, role, task, started, ended, outcome, goal, project, runtime, model, tokens, usd"
    columns += ", json_extract(record, '$.worker.name') as worker"
    columns += ", coalesce(json_extract(record, '$.detail'), '') as detail"
    rows = store.query(f"select {columns} from runs where {condition} order by number desc limit ?", *params, limit)
    return [row | {"started": iso(row["started"]), "ended": iso(row["ended"])} for row in reversed(rows)]


def events(store: Store, limit: int = -1, **filters: object) -> Iterator[Row]:
    condition, params = matching(filters)
    if limit >= 0:
        page = f"select seq from events where {condition} order by seq desc limit ?"
        condition, params = f"seq in ({page})", [*params, limit]
    return store.rows(condition, *params)


def event(row: Row) -> Json:
    return row._asdict() | {"at": iso(row.at), "body": msgspec.json.decode(row.body)}
