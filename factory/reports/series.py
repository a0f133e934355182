"""Throughput, quality and cost, day by day, for charts."""

from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from factory.domain.spans import DAY
from factory.reports.totals import Scope, Sums, ratio, sums, usd
from factory.store import Store
from factory.store.tallies import SENT_BACK, start_of

MAX_DAYS = 366

_MEASURES = ("merged", "first_pass", "rounds", "runs", "tokens", "micro_usd", "priced", *SENT_BACK)


class Day(Struct, frozen=True):
    day: str
    """The date in UTC; for a week, its Monday's."""
    merged: int
    first_pass_rate: float | None
    rounds: float | None
    """Coder rounds for each merged task."""
    sent_back: int
    runs: int
    tokens: int
    usd: float | None


def days(store: Store, scope: Scope, span: int = DAY) -> list[Day]:
    """Oldest first and without gaps, up to today. At most the last MAX_DAYS. The span may also be a week."""
    today = start_of(DAY, store.clock())
    since = max(scope.since, today - (MAX_DAYS - 1) * DAY)
    found = {row["began"]: row for row in sums(store, replace(scope, since=since), _MEASURES, every=span)}
    first = start_of(span, since) if scope.since else min(found, default=start_of(span, today))
    idle = dict.fromkeys(_MEASURES, 0)
    return [_day(start, found.get(start, idle)) for start in range(first, today + 1, span)]


def _day(start: int, row: Sums) -> Day:
    return Day(
        datetime.fromtimestamp(start, UTC).date().isoformat(),
        row["merged"],
        ratio(row["first_pass"], row["merged"]),
        ratio(row["rounds"], row["merged"]),
        sum(row[name] for name in SENT_BACK),
        row["runs"],
        row["tokens"],
        usd(row),
    )
