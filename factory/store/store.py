"""The one way in to the database."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from factory.domain import evolve, ids
from factory.domain.controls import Controls
from factory.domain.errors import BadInput, IntegrityError
from factory.domain.facts import Delivered, Event, Fact, PolicySet
from factory.domain.goal import Goal
from factory.domain.project import Policy, Project
from factory.domain.run import Run
from factory.domain.spans import DAY
from factory.domain.task import Task
from factory.domain.usage import Usage
from factory.domain.work import FACTORY, About
from factory.store import format
from factory.store.log import COLUMNS, GENESIS, Head, Row
from factory.store.views import VIEWS, Views

if TYPE_CHECKING:
    from factory.domain.landing import Case

R = TypeVar("R", Task, Goal, Run)
F = TypeVar("F", bound=Fact)


class Store:
    def __init__(self, connection: sqlite3.Connection, clock: Callable[[], float] = time.time) -> None:
        self.connection = connection
        self.clock = clock
        self.views = Views(connection)

    @classmethod
    def open(cls, path: Path, *, read_only: bool = False, clock: Callable[[], float] = time.time) -> "Store":
        return cls(format.connect(path, read_only=read_only), clock)

    def close(self) -> None:
        self.connection.close()

    # Writing

    @contextmanager
    def transaction(self, mode: str = "immediate") -> Iterator[None]:
        """The write lock is taken at once, so what is read in the block is still true when it is written."""
        if self.connection.in_transaction:
            yield
            return
        self.connection.execute(f"begin {mode}")
        try:
            yield
            self.views.flush()
            self.connection.commit()
        finally:
            self.views.discard()
            self.connection.rollback()

    def reading(self) -> AbstractContextManager[None]:
        """A block whose reads all see the same instant."""
        return self.transaction("deferred")

    def append(self, about: About, *facts: Fact) -> None:
        with self.transaction():
            for fact in facts:
                event = Event(round(self.clock(), 3), about, fact)
                row = Row.after(self.head(), event)
                self.connection.execute(f"insert into events ({COLUMNS}) values (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
                self.views.apply(row.event)  # As it will be read back, so that a rebuild gives the same.

    def rebuild(self) -> None:
        """Derive the views from the events again: they may be damaged, or of an older format."""
        with self.transaction():
            for table in VIEWS:
                self.connection.execute(f"delete from {table}")
            previous = GENESIS
            for row in self.rows():
                self.views.apply(row.verified(previous))
                previous = row.hash
                if row.seq % 1000 == 0:
                    self.views.flush()

    def next_id(self, kind: ids.Kind) -> str:
        lost = [ids.number(id) for id in self.controls().last_ids if ids.kind_of(id) == kind]
        return ids.make(kind, max([self.value(f"select max(number) from {kind}s") or 0, *lost]) + 1)

    # Reading

    def query(self, sql: str, *params: object) -> list[dict[str, Any]]:
        self.views.flush()
        cursor = self.connection.execute(sql, params)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]

    def value(self, sql: str, *params: object) -> Any:
        self.views.flush()
        row = self.connection.execute(sql, params).fetchone()
        return row[0] if row else None

    def head(self) -> Head:
        return Head(*self.connection.execute("select seq, hash from events order by seq desc limit 1").fetchone() or ())

    def rows(self, condition: str = "1", *params: object) -> Iterator[Row]:
        """Oldest first, and lazily."""
        cursor = self.connection.execute(f"select {COLUMNS} from events where {condition} order by seq", params)
        return map(Row._make, cursor)

    def task(self, id: str) -> Task:
        return self.views.get(Task, id) or _missing(id, "factory task list")

    def goal(self, id: str) -> Goal:
        return self.views.get(Goal, id) or _missing(id, "factory goal list")

    def run(self, id: str) -> Run:
        return self.views.get(Run, id) or _missing(id, "factory runs")

    def work(self, id: str) -> Task | Goal:
        return self.goal(id) if ids.kind_of(id) == "goal" else self.task(id)

    def project(self, name: str) -> Project:
        return self.views.get(Project, name) or Project(name)

    def controls(self) -> Controls:
        return self.views.get(Controls, FACTORY) or Controls()

    def active_runs(self) -> list[Run]:
        return self.views.where(Run, "ended is null")

    def checks_of(self, project: str, tree: str) -> list[Run]:
        return self.views.where(Run, "tree = ? and project = ?", tree, project)

    def case(self, project: str, task_ids: Sequence[str], tree: str) -> "Case":
        from factory.domain.landing import Case

        tasks = [self.task(id) for id in task_ids]
        goals = [self.goal(id) for id in dict.fromkeys(task.goal for task in tasks) if id]
        frozen = self.controls().frozen is not None
        return Case(tree, tasks, goals, self.checks_of(project, tree), self.project(project).policy, frozen)

    def policy_at(self, project: str, time: float) -> Policy:
        newest = "select max(seq) from events where kind = 'policy_set' and +project = ? and at <= ?"
        row = next(self.rows(f"seq = ({newest})", project, time), None)
        return cast(PolicySet, row.event.fact).policy if row else Policy()

    def spent_today(self) -> Usage:
        """What counts against the day's budget: any 24 hours, not a date."""
        return self.spent_since(self.clock() - DAY)

    def spent_since(self, time: float) -> Usage:
        """Tokens of all kinds are given as `input`."""
        (row,) = self.query("select sum(tokens) as tokens, sum(usd) as usd from runs where ended > ?", time)
        return Usage(row["tokens"] or 0, usd=row["usd"])

    def delivered(self) -> Delivered:
        return self.latest(Delivered) or Delivered(0)

    def undelivered(self) -> list[Row]:
        return list(self.rows("kind = 'noticed' and seq > ?", self.delivered().upto))

    # From the events alone, for the gate: an edited view lands nothing.

    def replay_task(self, id: str) -> Task:
        return self._replay(Task, evolve.task, "task", id)

    def replay_run(self, id: str) -> Run:
        return self._replay(Run, evolve.run, "run", id)

    def replay_goal(self, id: str) -> Goal:
        return self._replay(Goal, evolve.goal, "goal", id)

    def latest(self, *kinds: type[F], project: str | None = None) -> F | None:
        """The newest fact of any of these kinds."""
        newest = "select max(seq) from events indexed by idx_events_kind where kind = ? and project is ?"
        seq = max(self.value(newest, kind.__struct_config__.tag, project) or 0 for kind in kinds)
        row = next(self.rows("seq = ?", seq), None)
        return cast(F, self._verified(row).fact) if row else None

    def _verified(self, row: Row) -> Event:
        return row.verified(self.value("select hash from events where seq = ?", row.seq - 1) or GENESIS)

    def _replay(self, kind: type[R], step: Callable[[R, Event], R], column: str, id: str) -> R:
        record = None
        for event in map(self._verified, self.rows(f"{column} = ?", id)):
            if record is None and isinstance(born := evolve.born(event), kind):
                record = born
            record = record and step(record, event)
        if record is None:
            raise IntegrityError(f"the views hold {id}, but the log does not; run `factory audit`")
        return record


def _missing(id: str, listing: str) -> NoReturn:
    raise BadInput(f"there is no {id}; `{listing}` shows what there is")
