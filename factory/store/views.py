"""Goals, tasks, runs and projects as rows: a record's JSON, and the columns that it is looked up by.

The audit holds every column against the log, so none may hold a sentence that a later release could word differently.
Why work stands where it does is worked out from its record when it is read.
"""

import sqlite3
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from factory.domain import evolve, facts, ids, lifecycle
from factory.domain.controls import Controls
from factory.domain.errors import IntegrityError
from factory.domain.facts import Event
from factory.domain.goal import Goal
from factory.domain.project import Project
from factory.domain.run import Run
from factory.domain.task import Task
from factory.domain.work import FACTORY
from factory.store import tallies

View = Task | Goal | Run | Project | Controls
V = TypeVar("V", bound=View)

TABLES: dict[type, str] = {Task: "tasks", Goal: "goals", Run: "runs", Project: "projects", Controls: "controls"}
VIEWS = (*TABLES.values(), "tallies")
"""Every table that is derived from the log."""
OPEN_TASKS = f"status in {lifecycle.STAGES}"
OPEN_GOALS = "status in ('proposed', 'planning', 'active', 'held')"


class Views:
    """Changes gather in memory, and are written by `flush`, which any query does first."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._changed: dict[tuple[type, str], Any] = {}

    def get(self, kind: type[V], id: str) -> V | None:
        if (kind, id) in self._changed:
            return self._changed[kind, id]  # type: ignore[no-any-return]
        key = ("id", id) if kind in (Project, Controls) else ("number", ids.number(id))
        row = self._connection.execute(f"select record from {TABLES[kind]} where {key[0]} = ?", key[1:]).fetchone()
        return _decode(kind, row[0]) if row else None

    def where(self, kind: type[V], condition: str = "1", *params: object) -> list[V]:
        """Oldest first."""
        self.flush()
        rows = self._connection.execute(f"select rowid, record from {TABLES[kind]} where {condition}", params)
        return [_decode(kind, record) for _, record in sorted(rows)]

    def apply(self, event: Event) -> None:
        if born := evolve.born(event):
            self._changed[type(born), born.id] = born
        project, goal, task, run = event.about
        self._evolve(Run, run, evolve.run, event)
        self._evolve(Task, task, evolve.task, event)
        self._evolve(Goal, goal, evolve.goal, event)
        if project:
            self._changed[Project, project] = evolve.project(self.get(Project, project) or Project(project), event)
        self._changed[Controls, FACTORY] = evolve.controls(self.get(Controls, FACTORY) or Controls(), event)
        if isinstance(event.fact, facts.PolicySet):  # A task's status follows from the policy too.
            for each in self.where(Task, f"project = ? and {OPEN_TASKS}", project):
                self._changed[Task, each.id] = each
        tallies.count(self._connection, self, event)

    def _evolve(self, kind: type[V], id: str | None, step: Callable[[V, Event], V], event: Event) -> None:
        if id:
            if not (record := self.get(kind, id)):
                raise IntegrityError(f"an event is about {id}, of which the views know nothing; run `factory audit`")
            self._changed[kind, id] = step(record, event)

    def flush(self) -> None:
        for (kind, _), record in self._changed.items():
            row = {"id": record.id, **self._columns(record), "record": msgspec.json.encode(record).decode()}
            statement = f"replace into {TABLES[kind]} ({', '.join(row)}) values ({', '.join('?' * len(row))})"
            self._connection.execute(statement, tuple(row.values()))
        self._changed.clear()

    def discard(self) -> None:
        self._changed.clear()

    def _columns(self, record: View) -> dict[str, object]:
        match record:
            case Task():
                policy = (self.get(Project, record.project) or Project(record.project)).policy
                return _work_columns(record, lifecycle.of_task(record, policy).status) | {"goal": record.goal}
            case Goal():
                return _work_columns(record, lifecycle.of_goal(record).status)
            case Run():
                return _run_columns(record)
        return {}


def _decode(kind: type[V], record: str) -> V:
    try:
        return msgspec.json.decode(record, type=kind)
    except (msgspec.DecodeError, TypeError) as error:
        fix = "run `factory audit --rebuild` or, if that fails, `factory restore FILE`"
        raise IntegrityError(f"a row of {TABLES[kind]} is damaged ({error}); {fix}") from error


def _work_columns(work: Task | Goal, status: str) -> dict[str, object]:
    return {
        "number": ids.number(work.id),
        "project": work.project,
        "org": work.org,
        "title": work.name,
        "status": status,
        "created": work.created,
        "moved": work.moved,
        "tokens": work.effort.usage.tokens,
        "usd": work.effort.usage.usd,
    }


def _run_columns(run: Run) -> dict[str, object]:
    return {
        "number": run.number,
        "role": run.role,
        "project": run.project,
        "goal": run.goal,
        "task": run.task,
        "runtime": run.order.runtime,
        "model": run.order.model,
        "tree": run.order.tree if run.steps else None,
        "started": run.started,
        "ended": run.ended,
        "outcome": run.outcome,
        "tokens": run.usage.tokens,
        "usd": run.usage.usd,
    }
