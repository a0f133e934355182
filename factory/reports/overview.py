"""The board, narrowed to a project or an org, with a stoplight for each agent."""

from typing import Literal

import msgspec

from factory.domain import ids
from factory.domain.lifecycle import STAGES
from factory.domain.task import Task
from factory.host.home import Home
from factory.reports import board, browse, listings
from factory.reports.browse import Scope
from factory.reports.listings import Json
from factory.store import Store

QUIET, STUCK = 120, 600
"""Seconds of silence. The watchdog, which stops a run, is more patient for a project whose check is slow."""
LISTED = 6

Light = Literal["working", "waiting", "stuck"]


def needs(store: Store, scope: Scope) -> list[Json]:
    """What belongs to no task or goal may hold up any, so it is always shown."""

    def concerns(id: str) -> bool:
        work = subject(store, id)
        return not work or scope.covers(work["project"], work["org"])

    found = []
    for need in board.needs(store):
        if subjects := need.subjects if scope == Scope() else tuple(filter(concerns, need.subjects)):
            title = subject(store, subjects[0]).get("title") if len(subjects) == 1 else None
            found.append({"subjects": subjects, "title": title, "reason": need.reason, "command": need.command})
    return found


def tiles(store: Store, home: Home, scope: Scope) -> list[Json]:
    found = []
    for agent in board.agents(store, home):
        work = subject(store, agent.subject)
        if scope.covers(agent.project, work.get("org")):
            own = {"title": work.get("title"), "light": light(agent, store.clock())}
            found.append(msgspec.structs.asdict(agent) | own)
    return found


def light(agent: board.Agent, now: float) -> Light:
    silence = now - agent.heard
    return "stuck" if silence >= STUCK else "waiting" if silence >= QUIET or agent.activity == "starting" else "working"


def stages(store: Store, scope: Scope) -> dict[str, int]:
    """All of them, in order."""
    return dict.fromkeys(STAGES, 0) | board.stages(store, *scope)


def queue(store: Store, scope: Scope) -> list[Json]:
    """In the order in which they were approved, each with the run that is checking it, if one is."""
    checking = {task: run.id for run in store.active_runs() for task in run.order.batch}
    rows = _by_time(store, scope, "landing", "asc", browse.SIZE)
    return [row | {"run": checking.get(row["id"])} for row in rows]


def merged(store: Store, scope: Scope) -> list[Json]:
    return _by_time(store, scope, "merged", "desc", LISTED)


def _by_time(store: Store, scope: Scope, status: str, order: str, limit: int) -> list[Json]:
    condition, params = scope.of_work()
    index = "idx_tasks_org" if scope.is_small(store) or scope.is_dormant(store) else "idx_tasks_status_moved"
    first = (
        f"number in (select number from tasks indexed by {index}"
        f" where status = ? and {condition} order by moved {order} limit {limit})"
    )
    rows = listings.work(store, Task, limit, first, [status, *params])
    return sorted(rows, key=lambda row: row["moved"], reverse=order == "desc")


def subject(store: Store, id: str) -> Json:
    """Empty for a subject that is neither a task nor a goal."""
    if not ids.is_work(id):
        return {}
    query = f"select title, project, org from {ids.kind_of(id)}s where number = ?"
    return next(iter(store.query(query, ids.number(id))), {})
