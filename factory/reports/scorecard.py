"""How good the work is: how often it passes at once, and who sends it back."""

from msgspec import Struct

from factory.reports.totals import Scope, Sums, ratio, sums, total
from factory.store import Store
from factory.store.tallies import CAUSES, SENT_BACK

CAUSE_NAMES = {
    "check": "the check or a proof failed",
    "conflict": "it conflicted with the base",
    "blemish": "it held a secret or conflict markers",
    "no_change": "the round ended without a change",
    "reviewer": "a reviewer objected",
    "qa": "QA objected",
    "judge": "the judge rejected it",
    "owner": "the owner rejected it",
}

_OF_WORK = ("merged", "first_pass", "rounds", "cancelled", "escalated", *SENT_BACK)
_OF_RUNS = ("runs", "passed", "failed", "cut_short")


class Quality(Struct, frozen=True):
    merged: int
    cancelled: int
    escalated: int
    """Rulings by a lead or a director."""
    first_pass_rate: float | None
    """The share of merged tasks that took one round and had no verdict against them."""
    rounds: float | None
    """Coder rounds for each merged task."""
    sent_back: dict[str, int]
    """By cause, the commonest first. The keys are those of CAUSE_NAMES."""


class Coder(Struct, frozen=True):
    """A task counts for the model that last worked on it."""

    model: str
    quality: Quality


class Role(Struct, frozen=True):
    role: str
    model: str
    runs: int
    passed: int
    failed: int
    cut_short: int
    """Runs that gave no answer that could be used."""
    pass_rate: float | None


class Scorecard(Struct, frozen=True):
    overall: Quality
    coders: list[Coder]
    roles: list[Role]


def scorecard(store: Store, scope: Scope) -> Scorecard:
    rows = sums(store, scope, (*_OF_WORK, *_OF_RUNS), "role", "model")
    return Scorecard(
        _quality(total(rows, _OF_WORK)),
        [Coder(row["model"], _quality(row)) for row in rows if row["role"] == "coder"],
        [_role(row) for row in rows if row["runs"]],
    )


def _quality(row: Sums) -> Quality:
    causes = sorted(((cause, row[f"back_{cause}"]) for cause in CAUSES), key=lambda each: -each[1])
    return Quality(
        row["merged"],
        row["cancelled"],
        row["escalated"],
        ratio(row["first_pass"], row["merged"]),
        ratio(row["rounds"], row["merged"]),
        {cause: times for cause, times in causes if times},
    )


def _role(row: Sums) -> Role:
    passed, failed = row["passed"], row["failed"]
    return Role(
        row["role"], row["model"], row["runs"], passed, failed, row["cut_short"], ratio(passed, passed + failed)
    )
