"""What happened while the owner was away, and what waits for them now."""

from msgspec import Struct

from factory.reports import board
from factory.reports.board import Need
from factory.reports.totals import Scope, ratio, sums, usd
from factory.store import Store
from factory.store.tallies import CAUSES
from factory.store.views import OPEN_TASKS

LISTED = 20

_SENT_BACK = tuple(f"back_{cause}" for cause in CAUSES)
_MEASURES = ("merged", "first_pass", "cancelled", "goals_done", "tokens", "micro_usd", "priced", "unpriced")


class Ended(Struct, frozen=True):
    id: str
    title: str
    project: str
    status: str
    reason: str
    """A goal's closing report, a task's merge commit, or why it was cancelled."""


class Digest(Struct, frozen=True):
    goals_done: int
    merged: int
    cancelled: int
    sent_back: int
    first_pass_rate: float | None
    tokens: int
    usd: float | None
    unpriced: int
    goals: list[Ended]
    tasks: list[Ended]
    stages: dict[str, int]
    """Open tasks by status."""
    needs: list[Need]
    """Whatever the period, project or org: one cause may hold up work in several."""


def digest(store: Store, scope: Scope, limit: int = LISTED) -> Digest:
    """The counts cover the period; the lists hold its newest `limit` of each kind, newest last."""
    condition, params = scope.filters
    with store.reading():
        (row,) = sums(store, scope, (*_MEASURES, *_SENT_BACK))
        stages = f"select status, count(*) as n from tasks where {OPEN_TASKS} and {condition} group by status"
        return Digest(
            goals_done=row["goals_done"],
            merged=row["merged"],
            cancelled=row["cancelled"],
            sent_back=sum(row[name] for name in _SENT_BACK),
            first_pass_rate=ratio(row["first_pass"], row["merged"]),
            tokens=row["tokens"],
            usd=usd(row),
            unpriced=row["unpriced"],
            goals=_ended(store, scope, "goals", "done", limit),
            tasks=[
                *_ended(store, scope, "tasks", "merged", limit),
                *_ended(store, scope, "tasks", "cancelled", limit),
            ],
            stages={each["status"]: each["n"] for each in store.query(stages, *params)},
            needs=board.needs(store),
        )


def _ended(store: Store, scope: Scope, table: str, status: str, limit: int) -> list[Ended]:
    condition, params = scope.filters
    rows = store.query(
        f"select id, title, project, status, reason from {table}"
        f" where status = ? and moved >= ? and {condition} order by moved desc limit ?",
        *(status, scope.since, *params, limit),
    )
    return [Ended(**row) for row in reversed(rows)]
