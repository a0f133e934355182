"""Lists of tasks, goals, runs and events. Each reads one page, newest last, however long the history."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec

from factory.domain import lifecycle
from factory.domain.goal import Goal
from factory.domain.lifecycle import Standing
from factory.domain.run import CHORES
from factory.domain.task import Task
from factory.store import Store
from factory.store.log import Row
from factory.store.views import OPEN_GOALS, OPEN_TASKS

Json = dict[str, Any]
PAGE = 100


def iso(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")


def matching(filters: Mapping[str, object]) -> tuple[str, list[object]]:
    """A condition that each column equals its value. The names come from code, never from a user."""
    given = {column: value for column, value in filters.items() if value is not None}
    return " and ".join([*(f"{column} = ?" for column in given), "1"]), list(given.values())


def tasks(store: Store, limit: int = PAGE, **filters: object) -> list[Json]:
    return work(store, Task, limit, *matching(filters))


def goals(store: Store, limit: int = PAGE, **filters: object) -> list[Json]:
    return work(store, Goal, limit, *matching(filters))


def open_work(store: Store, limit: int) -> list[Json]:
    """Of too many tasks, those that have been begun, and then the next in line."""
    foremost = f"number in (select number from tasks where {OPEN_TASKS} order by status = 'todo', number limit ?)"
    return work(store, Goal, limit, OPEN_GOALS, []) + work(store, Task, limit, foremost, [limit])


def work(store: Store, kind: type[Task | Goal], limit: int, condition: str, params: Sequence[object]) -> list[Json]:
    """The log says where work stands; the last tick says what it is waiting for."""
    with store.reading():
        found = store.views.where(kind, f"{condition} order by number desc limit ?", *params, limit)
        unended = msgspec.json.encode([each.id for each in found if not each.end]).decode()
        waits = store.query("select * from waits where subject in (select value from json_each(?))", unended)
        by_subject = {wait["subject"]: wait for wait in waits}
        return [_row(each, standing, by_subject.get(each.id)) for each, standing in standings(store, found)]


def standings(store: Store, works: Iterable[Task | Goal]) -> Iterator[tuple[Task | Goal, Standing]]:
    project = cache(store.project)
    for each in works:
        if isinstance(each, Task):
            yield each, lifecycle.of_task(each, project(each.project).policy)
        else:
            yield each, lifecycle.of_goal(each)


def _row(work: Task | Goal, standing: Standing, wait: Json | None) -> Json:
    if wait and not standing.command:
        standing = standing._replace(reason=wait["reason"], command=wait["command"])
    return {
        "id": work.id,
        "title": work.name,
        "status": standing.status,
        "reason": standing.reason,
        "command": standing.command,
        "project": work.project,
        "org": work.org,
        **({"goal": work.goal, "rounds": work.rounds} if isinstance(work, Task) else {}),
        "tokens": work.effort.usage.tokens,
        "usd": work.effort.usage.usd,
        "created": work.created,
        "moved": work.moved,
    }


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
    return row._asdict() | {"at": iso(row.at), "body": row.decoded()}
