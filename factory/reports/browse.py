"""Paging through work, runs and events, newest first. A page starts at a number, so a deep one costs no more."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from factory.domain import ids
from factory.domain.errors import BadInput
from factory.domain.goal import Goal
from factory.domain.run import CHORES, Run
from factory.domain.task import Task
from factory.reports import listings, story
from factory.reports.listings import Json
from factory.store import Store
from factory.store.views import OPEN_GOALS, OPEN_TASKS

SIZE = 50
FEW = 300
"""Up to this many matching tasks are looked up one by one. With more, a scan from the newest fills a page sooner."""

Clause = tuple[str, Sequence[object]]


class Scope(NamedTuple):
    project: str | None = None
    org: str | None = None

    def covers(self, project: str | None, org: str | None) -> bool:
        return self.project in (None, project) and self.org in (None, org)

    def is_small(self, store: Store) -> bool:
        """Whether it is an org with so few tasks that no other filter is narrower."""
        beyond = "select 1 from tasks where org = ? limit 1 offset ?"
        return self.org is not None and not store.value(beyond, self.org, FEW)

    def is_dormant(self, store: Store) -> bool:
        """Whether it is an org that has filed nothing lately."""
        lately = "select 1 from tasks where org = ? and number > (select max(number) from tasks) - ?"
        return self.org is not None and not store.value(lately, self.org, FEW)

    def of_work(self, indexed: bool = True) -> Clause:
        return _matching(self._asdict(), indexed)

    def of_history(self, store: Store, table: str, before: int | None, indexed: bool = True) -> Clause:
        """For runs and events, which have an org only through their task or goal."""
        if self.org is None:
            return every(_matching({"project": self.project}, indexed), _before("rowid", before))
        if self.is_small(store):
            of_tasks = f"select rowid from {table} where task in (select id from tasks where org = ? and goal is null)"
            of_goals = f"select rowid from {table} where goal in (select id from goals where org = ?)"
            theirs = f"rowid in ({of_tasks} union all {of_goals})", [self.org] * 2
            return every(theirs, _matching({"project": self.project}, indexed=False), _before("rowid", before))
        org = "(select org from {0}s as its where its.number = cast(substr({0}, 3) as int))"
        theirs = f"coalesce({org.format('task')}, {org.format('goal')}) = ?", [self.org]
        start = _past_silence(store, table, self.org, before) if self.is_dormant(store) else before
        return every(theirs, _matching({"project": self.project}, indexed), _before("rowid", start))


class Page(NamedTuple):
    rows: list[Json]
    older: int | None
    """The `before` of the next page, if there is one."""


def every(*clauses: Clause) -> Clause:
    return " and ".join(f"({sql})" for sql, _ in clauses), [param for _, params in clauses for param in params]


def scopes(store: Store) -> dict[str, list[str]]:
    """The projects and orgs that the log knows. Orgs are found by hopping along their index."""
    hops = """with recursive seen(org) as (select '' union all
        select (select min(org) from {} where org > seen.org) from seen where org is not null)
        select org from seen where org != ''"""
    orgs = {row["org"] for table in ("tasks", "goals") for row in store.query(hops.format(table))}
    return {"project": [row["id"] for row in store.query("select id from projects order by id")], "org": sorted(orgs)}


def work(store: Store, kind: ids.Kind, scope: Scope, status: str | None, words: str | None, before: int | None) -> Page:
    """`status` may also be `open`. `words` are an id, or must each be in the title."""
    is_open = OPEN_TASKS if kind == "task" else OPEN_GOALS
    standing = (is_open, []) if status == "open" else listings.matching({"status": status})
    within = scope.of_work(indexed=status in (None, "merged", "done"))  # Any other status is the rarer of the two.
    clause = every(within, standing, _search(store, kind, words), _before("number", before))
    rows = listings.work(store, Task if kind == "task" else Goal, SIZE + 1, *clause)[::-1]
    return _page(rows, [ids.number(row["id"]) for row in rows])


def with_progress(store: Store, goals: Sequence[Json]) -> list[Json]:
    """Each goal with how many tasks it has, cancelled ones aside, and how many of them have merged."""
    counts = store.query(
        "select goal, sum(status != 'cancelled') as tasks, sum(status = 'merged') as merged from tasks"
        f" where goal in ({', '.join('?' * len(goals))}) group by goal",
        *(goal["id"] for goal in goals),
    )
    by_goal = {row.pop("goal"): row for row in counts}
    return [goal | by_goal.get(goal["id"], {"tasks": 0, "merged": 0}) for goal in goals]


def runs(store: Store, scope: Scope, role: str | None, before: int | None) -> Page:
    """Those that have ended."""
    roles = _matching({"role": role}, indexed=not scope.is_small(store)) if role else (f"+role not in {CHORES}", [])
    condition, params = every(scope.of_history(store, "runs", before), roles, ("+ended is not null", []))
    found = store.views.where(Run, f"{condition} order by number desc limit {SIZE + 1}", *params)[::-1]
    return _page([run_row(run) for run in found], [run.number for run in found])


def run_row(run: Run) -> Json:
    return {
        "id": run.id,
        "role": run.role,
        "subject": run.about.subject,
        "project": run.project,
        "runtime": run.order.runtime,
        "model": run.order.model,
        "worker": run.worker.name if run.worker else None,
        "started": run.started,
        "ended": run.ended,
        "outcome": run.outcome or "running",
        "detail": run.detail,
        "denials": run.denials,
        "tokens": run.usage.tokens,
        "usd": run.usage.usd,
    }


def events(store: Store, scope: Scope, kind: str | None, about: str | None, before: int | None) -> Page:
    """`about` is a task, a goal or a run."""
    condition, params = every(
        listings.matching({ids.kind_of(about): about} if about else {}),
        _matching({"kind": kind}, indexed=not (about or scope.is_small(store))),
        scope.of_history(store, "events", before, indexed=not (about or kind)),
    )
    newest = f"seq in (select seq from events where {condition} order by seq desc limit {SIZE + 1})"
    found = list(store.rows(newest, *params))[::-1]
    rows = [listings.event(row) | {"at": row.at, "told": story.tell(row.event)} for row in found]
    return _page(rows, [row.seq for row in found])


def _search(store: Store, kind: ids.Kind, words: str | None) -> Clause:
    if not words:
        return "1", []
    with suppress(BadInput):
        return "number = ?", [ids.number(ids.parse(words, kind))]
    patterns = [f"%{word.replace('!', '!!').replace('%', '!%').replace('_', '!_')}%" for word in words.split()]
    found = " and ".join(["title like ? escape '!'"] * len(patterns))
    numbers = [row["number"] for row in store.query(f"select number from {kind}s where {found} limit {FEW}", *patterns)]
    return (found, patterns) if len(numbers) == FEW else (f"number in ({', '.join(map(str, numbers))})", [])


def _past_silence(store: Store, table: str, org: str, before: int | None) -> int:
    """A scan for an org that has filed nothing lately starts at its last row, found by one look at each task."""
    last = "select max((select max(rowid) from {0} where {1} = its.id)) from {1}s as its where org = ?"
    end = 1 + max(store.value(last.format(table, kind), org) or 0 for kind in ("task", "goal"))
    return end if before is None else min(end, before)


def _matching(filters: Mapping[str, object], indexed: bool) -> Clause:
    """SQLite cannot know which filter is the narrowest. A `+` keeps it from using that column's index."""
    return listings.matching({column if indexed else f"+{column}": value for column, value in filters.items()})


def _before(column: str, before: int | None) -> Clause:
    return ("1", []) if before is None else (f"{column} < ?", [before])


def _page(rows: list[Json], numbers: Sequence[int]) -> Page:
    return Page(rows[:SIZE], numbers[SIZE - 1] if len(rows) > SIZE else None)
