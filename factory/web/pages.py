"""Each page's data. Its template has its function's name."""

from datetime import datetime
from typing import get_args

import msgspec

from factory.config import load
from factory.domain import ids
from factory.domain.errors import BadInput
from factory.domain.facts import KINDS
from factory.domain.lifecycle import GoalStatus, TaskStatus
from factory.domain.record import Record
from factory.domain.run import AGENTS, CHECKS, CHORES
from factory.domain.spans import DAY, WEEK
from factory.host import wake
from factory.reports import board, browse, cost, dossiers, limits, overview, scorecard, series, totals
from factory.reports.listings import Json
from factory.store.tallies import start_of
from factory.web.visit import Visit

PERIODS = {"7d": "7 days", "30d": "30 days", "13w": "13 weeks"}
TASK_STATUSES, GOAL_STATUSES = ("open", *get_args(TaskStatus)), ("open", *get_args(GoalStatus))
ROLES = (*AGENTS, *CHECKS, *CHORES)


class Audit(Record, frozen=True):
    """What `factory audit` last found."""

    at: datetime
    ok: bool
    events: int | None = None
    commits: int | None = None
    problem: str | None = None


def frame(visit: Visit) -> Json:
    """What surrounds every page."""
    home, store = visit.home, visit.store
    return {
        "visit": visit,
        "now": store.clock(),
        "scopes": browse.scopes(store),
        "needed": len(board.needs(store)),
        "fictional": (home.root / "fictional").exists(),
        "choices": {
            "tasks": TASK_STATUSES,
            "goals": GOAL_STATUSES,
            "role": ROLES,
            "kind": sorted(KINDS),
            "period": PERIODS,
            "causes": scorecard.CAUSE_NAMES,
        },
    }


def index(visit: Visit) -> Json:
    home, store, scope = visit.home, visit.store, visit.scope
    controls = store.controls()
    try:
        standing, mistake = limits.limits(store, home, load(home)), None
    except BadInput as error:  # A broken config.toml is when the owner most needs the rest of this page.
        standing, mistake = None, str(error)
    return {
        "needs": overview.needs(store, scope),
        "config_mistake": mistake,
        "driver": wake.driver(home),
        "paused": controls.paused,
        "frozen": controls.frozen,
        "agents": overview.tiles(store, home, scope),
        "stages": overview.stages(store, scope),
        "queue": overview.queue(store, scope),
        "merged": overview.merged(store, scope),
        "limits": standing,
    }


def goals(visit: Visit) -> Json:
    status = visit.choice("status", GOAL_STATUSES)
    rows, older = browse.work(visit.store, "goal", visit.scope, status, visit.text("q"), visit.number("before"))
    return {"goals": browse.with_progress(visit.store, rows), "older": older}


def goal(visit: Visit) -> Json:
    return {"goal": dossiers.goal(visit.store, visit.id("goal"))}


def tasks(visit: Visit) -> Json:
    status = visit.choice("status", TASK_STATUSES)
    rows, older = browse.work(visit.store, "task", visit.scope, status, visit.text("q"), visit.number("before"))
    return {"tasks": rows, "older": older}


def task(visit: Visit) -> Json:
    return {"task": dossiers.task(visit.store, visit.home, visit.id("task"))}


def agents(visit: Visit) -> Json:
    rows, older = browse.runs(visit.store, visit.scope, visit.choice("role", ROLES), visit.number("before"))
    titled = [row | {"title": overview.subject(visit.store, row["subject"]).get("title")} for row in rows]
    return {"agents": overview.tiles(visit.store, visit.home, visit.scope), "runs": titled, "older": older}


def run(visit: Visit) -> Json:
    return {"run": dossiers.run(visit.store, visit.home, visit.id("run"), visit.number("from"))}


def insights(visit: Visit) -> Json:
    store, period = visit.store, visit.choice("period", PERIODS) or "30d"
    each, span = ("week", WEEK) if period.endswith("w") else ("day", DAY)
    scope = totals.Scope.of(period, start_of(span, store.clock()) + span, *visit.scope)  # Only whole bars.
    return {
        "period": period,
        "each": each,
        "series": series.days(store, scope, span),
        "quality": scorecard.scorecard(store, scope),
        "cost": cost.cost(store, scope, limit=0),
    }


def log(visit: Visit) -> Json:
    about = ids.parse(typed, "task", "goal", "run") if (typed := visit.text("about")) else None
    rows, older = browse.events(visit.store, visit.scope, visit.choice("kind", KINDS), about, visit.number("before"))
    try:
        audit = msgspec.json.decode((visit.home.root / "audit.json").read_bytes(), type=Audit)
    except (OSError, msgspec.DecodeError):
        audit = None
    return {"audit": audit, "head": visit.store.head()._asdict(), "events": rows, "older": older}


ROUTES = {
    "/": index,
    "/goals": goals,
    "/goals/{id}": goal,
    "/tasks": tasks,
    "/tasks/{id}": task,
    "/agents": agents,
    "/runs/{id}": run,
    "/insights": insights,
    "/log": log,
}
