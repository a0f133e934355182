"""Reading the tallies: which part of the history a report covers, and what that part adds up to."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

from factory.domain.errors import BadInput
from factory.domain.record import Record
from factory.domain.spans import DAY, HOUR, WEEK
from factory.reports.listings import matching
from factory.store import Store
from factory.store.tallies import MONDAY, SPANS, start_of

UNITS = {"h": HOUR, "d": DAY, "w": WEEK}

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


def sums(store: Store, scope: Scope, measures: Sequence[str], *keys: str, every: int | None = None) -> list[Sums]:
    """A row for each value of `keys`; with none, one row. With `every`, a span, also for each one's `began`."""
    groups = {key: key for key in keys} | ({"began": f"start - (start - {MONDAY}) % {every}"} if every else {})
    values = groups | {name: f"coalesce(sum({name}), 0)" for name in measures}
    columns = ", ".join(f"{value} as {name}" for name, value in values.items())
    (period, bounds), (condition, params) = _period(scope.since, every or WEEK), scope.filters
    grouping = f"group by {', '.join(groups)} order by {', '.join(groups)}" if groups else ""
    return store.query(f"select {columns} from tallies where ({period}) and {condition} {grouping}", *bounds, *params)


def _period(since: float, longest: int) -> tuple[str, list[float]]:
    """Whole weeks are read as weeks, the whole days before those as days, and the rest as hours."""
    spans, until = SPANS[SPANS.index(longest) :], math.inf
    bounds: list[float] = []
    for span in spans:
        first = start_of(span, since + span - 1)
        bounds, until = [*bounds, span, first, until], first
    return " or ".join(["span = ? and start >= ? and start < ?"] * len(spans)), bounds


def total(rows: Sequence[Sums], measures: Sequence[str]) -> Sums:
    return {name: sum(row[name] for row in rows) for name in measures}


def usd(row: Sums) -> float | None:
    """None where no run reported a price: unknown, which is not zero."""
    return row["micro_usd"] / 1e6 if row["priced"] else None


def ratio(part: float | None, whole: float) -> float | None:
    return part / whole if whole and part is not None else None
