"""What happened while the owner was away, and what waits for them now."""

from msgspec import Struct

from factory.domain.goal import Goal
from factory.domain.task import Task
from factory.reports import board, listings
from factory.reports.board import Need
from factory.reports.totals import Scope, ratio, sums, usd
from factory.store import Store
from factory.store.tallies import SENT_BACK

LISTED = 20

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
    with store.reading():
        (row,) = sums(store, scope, (*_MEASURES, *SENT_BACK))
        return Digest(
            goals_done=row["goals_done"],
            merged=row["merged"],
            cancelled=row["cancelled"],
            sent_back=sum(row[name] for name in SENT_BACK),
            first_pass_rate=ratio(row["first_pass"], row["merged"]),
            tokens=row["tokens"],
            usd=usd(row),
            unpriced=row["unpriced"],
            goals=_ended(store, scope, Goal, "done", limit),
            tasks=[
                *_ended(store, scope, Task, "merged", limit),
                *_ended(store, scope, Task, "cancelled", limit),
            ],
            stages=board.stages(store, scope.project, scope.org),
            needs=board.needs(store),
        )


def _ended(store: Store, scope: Scope, kind: type[Task | Goal], status: str, limit: int) -> list[Ended]:
    condition, params = scope.filters
    newest = f"status = ? and moved >= ? and {condition} order by moved desc limit ?"
    found = sorted(store.views.where(kind, newest, status, scope.since, *params, limit), key=lambda work: work.moved)
    return [
        Ended(work.id, work.name, work.project, standing.status, standing.reason)
        for work, standing in listings.standings(store, found)
    ]
