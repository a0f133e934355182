"""Reading the tallies: which part of the history a report covers, and what that part adds up to."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

from factory.domain.errors import BadInput
from factory.domain.record import Record
from factory.reports.listings import matching
from factory.store import Store
from factory.store.tallies import DAY, HOUR

UNITS = {"h": HOUR, "d": DAY, "w": 7 * DAY}

Sums = dict[str, Any]


class Scope(Record, frozen=True):
    since: float = 0
    """On the hour, or 0 for the whole history."""
    project: str | None = None
    org: str | None = None

    @classmethod
    def of(cls, since: str, now: float, project: str | None = None, org: str | None = None) -> "Scope":
        """`since` is `12h`, `7d`, `4w`, a date in UTC, or `all`."""
        return cls(max(0, _start(since, now) // HOUR * HOUR), project, org)

    @property
    def filters(self) -> tuple[str, list[object]]:
        return matching({"project": self.project, "org": self.org})


def _start(since: str, now: float) -> float:
    if since == "all":
        return 0
    if span := re.fullmatch(r"([1-9][0-9]{0,5})([hdw])", since):
        return now - int(span[1]) * UNITS[span[2]]
    try:
        start = datetime.combine(date.fromisoformat(since), datetime.min.time(), UTC).timestamp()
    except ValueError:
        raise BadInput(f"{since[:40]!r} is not a period; try 12h, 7d, 4w, a date as YYYY-MM-DD, or all") from None
    if start > now:
        raise BadInput(f"{since} has not begun yet, in UTC; give an earlier date, or a period such as 12h")
    return start


def sums(store: Store, scope: Scope, measures: Sequence[str], *keys: str) -> list[Sums]:
    """A row for each value of `keys`; with none, one row. Whole days are read as days, and the rest as hours."""
    midnight = -(-scope.since // DAY) * DAY
    condition, params = scope.filters
    groups = [f"start / {DAY} * {DAY} as day" if key == "day" else key for key in keys]
    columns = ", ".join([*groups, *(f"coalesce(sum({name}), 0) as {name}" for name in measures)])
    period = f"(span = {DAY} and start >= ? or span = {HOUR} and start >= ? and start < ?)"
    grouping = f"group by {', '.join(keys)} order by {', '.join(keys)}" if keys else ""
    query = f"select {columns} from tallies where {period} and {condition} {grouping}"
    return store.query(query, midnight, scope.since, midnight, *params)


def total(rows: Sequence[Sums], measures: Sequence[str]) -> Sums:
    return {name: sum(row[name] for row in rows) for name in measures}


def usd(row: Sums) -> float | None:
    """None where no run reported a price: unknown, which is not zero."""
    return row["micro_usd"] / 1e6 if row["priced"] else None


def ratio(part: float | None, whole: float) -> float | None:
    return part / whole if whole and part is not None else None
