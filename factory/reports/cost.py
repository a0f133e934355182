"""What the work has cost in tokens, dollars and time. A price that no runtime reported is unknown, never zero."""

from msgspec import Struct

from factory.domain.run import AGENTS, CHORES
from factory.reports.totals import Scope, Sums, ratio, sums, total, usd
from factory.store import Store

MANAGEMENT = ("boss", "director", "lead", "pm")
TOP = 10

_MEASURES = ("runs", "run_ms", "tokens", "cached", "micro_usd", "priced", "unpriced", "merged", "open_ms")
_ENDED = "status in ('merged', 'done', 'cancelled')"


class Spend(Struct, frozen=True):
    runs: int
    seconds: float
    """The time of those runs, added up."""
    tokens: int
    cached: int
    """The part of `tokens` that was read from the provider's cache."""
    usd: float | None
    unpriced: int
    """Agent runs that reported no price. With any, `usd` is a lower bound."""


class Role(Struct, frozen=True):
    role: str
    model: str
    spend: Spend


class Work(Struct, frozen=True):
    """A task or a goal over its whole life. A goal includes its tasks."""

    id: str
    title: str
    status: str
    tokens: int
    usd: float | None
    unpriced: int
    seconds: float
    wall_seconds: float
    """From its filing to its end, or to now."""


class PerChange(Struct, frozen=True):
    """All that was spent in the period, management and abandoned work included, over the tasks that merged in it."""

    tokens: float
    usd: float | None
    seconds: float
    wall_seconds: float


class Cost(Struct, frozen=True):
    total: Spend
    management: Spend
    merged: int
    per_change: PerChange | None
    roles: list[Role]
    goals: list[Work]
    tasks: list[Work]


def cost(store: Store, scope: Scope, limit: int = TOP) -> Cost:
    """With the `limit` goals and tasks that took the most tokens, of those open at some time in the period."""
    with store.reading():
        rows = sums(store, scope, _MEASURES, "role", "model")
        overall = total(rows, _MEASURES)
        return Cost(
            _spend(overall),
            _spend(total([row for row in rows if row["role"] in MANAGEMENT], _MEASURES)),
            overall["merged"],
            _per_change(overall),
            [Role(row["role"], row["model"], _spend(row)) for row in rows if row["runs"]],
            _costliest(store, scope, "goal", limit),
            _costliest(store, scope, "task", limit),
        )


def _spend(row: Sums) -> Spend:
    return Spend(row["runs"], row["run_ms"] / 1000, row["tokens"], row["cached"], usd(row), row["unpriced"])


def _per_change(row: Sums) -> PerChange | None:
    if not (merged := row["merged"]):
        return None
    seconds, wall_seconds = row["run_ms"] / 1000, row["open_ms"] / 1000
    return PerChange(row["tokens"] / merged, ratio(usd(row), merged), seconds / merged, wall_seconds / merged)


def _costliest(store: Store, scope: Scope, kind: str, limit: int) -> list[Work]:
    condition, params = scope.filters
    top = store.query(
        f"select id, title, status, tokens, usd, iif({_ENDED}, moved, ?) - created as wall_seconds"
        f" from {kind}s indexed by idx_{kind}s_tokens_moved_status_project_org"
        f" where (moved >= ? or not {_ENDED}) and {condition} order by tokens desc, moved desc limit ?",
        *(store.clock(), scope.since, *params, limit),
    )
    of_its_runs = (
        f"select count(*) filter (where usd is null and role in {AGENTS}) as unpriced,"
        f" total(ended - started) as seconds from runs where {kind} = ? and +ended is not null and role not in {CHORES}"
    )
    return [Work(**row, **store.query(of_its_runs, row["id"])[0]) for row in top]
