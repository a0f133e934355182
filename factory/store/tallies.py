"""Running totals by the week, the day and the hour, so that a report reads a few rows however long its period.

Every measure is a whole number: the sums are then the same in whatever order a rebuild adds them up.
"""

import sqlite3
from collections.abc import Mapping
from typing import TYPE_CHECKING

from factory.domain import facts as f
from factory.domain import gate
from factory.domain.facts import Event
from factory.domain.goal import Goal
from factory.domain.run import CHORES, Run, is_agent
from factory.domain.spans import DAY, HOUR, WEEK
from factory.domain.task import Task
from factory.domain.work import OWNER

if TYPE_CHECKING:
    from factory.store.views import Views

SPANS = (WEEK, DAY, HOUR)
MONDAY = 4 * DAY
"""The first one of 1970."""

KEY = {"span": int, "start": int, "project": str, "org": str, "role": str, "model": str}
"""`span` is one of SPANS, and `start` is when it began, in UTC. What becomes of a task is put down to its coder."""

OF_RUNS = ("runs", "passed", "failed", "cut_short", "run_ms", "tokens", "cached", "micro_usd", "priced", "unpriced")
OF_WORK = ("merged", "first_pass", "rounds", "open_ms", "cancelled", "escalated", "goals_done")
CAUSES = ("check", "conflict", "blemish", "no_change", "reviewer", "qa", "judge", "owner")
"""Why a task went back to its coder."""
SENT_BACK = tuple(f"back_{cause}" for cause in CAUSES)
MEASURES = (*OF_RUNS, *OF_WORK, *SENT_BACK)

_ANSWERED = ("done", "passed", "failed", "blocked")
_SPENDS_A_ROUND = ("done", "invalid", "unfinished", "stuck", "overspent")

Counts = Mapping[str, int]


def start_of(span: int, at: float) -> int:
    """When the hour, day or week that holds this moment began."""
    return int((at - MONDAY) // span) * span + MONDAY


def count(connection: sqlite3.Connection, views: "Views", event: Event) -> None:
    """Add an event that the other views have already taken in."""
    project, goal_id, task_id, run_id = event.about
    task = views.get(Task, task_id) if task_id else None
    work = task or (views.get(Goal, goal_id) if goal_id else None)
    where = (project or "", (work.org if work else None) or "")
    match event.fact:
        case f.RunEnded(role) if role not in CHORES and run_id and (run := views.get(Run, run_id)):
            _add(connection, event.at, (*where, role, run.order.player), _of_run(run, event.at))
        case f.GoalAudited(gaps=()):
            _add(connection, event.at, (*where, "", ""), {"goals_done": 1})
        case _ if task and (counts := _of_task(views, task, event)):
            author = views.get(Run, task.authors[-1]) if task.authors else None
            who = ("coder", author.order.player) if author else (OWNER if task.change else "", "")
            _add(connection, event.at, (*where, *who), counts)


def _of_run(run: Run, ended: float) -> Counts:
    usage = run.usage
    return {
        "runs": 1,
        "passed": run.outcome == "passed",
        "failed": run.outcome == "failed",
        "cut_short": run.outcome not in _ANSWERED,
        "run_ms": _ms(ended - run.started),
        "tokens": usage.tokens,
        "cached": usage.cache_read,
        "micro_usd": round(1e6 * (usage.usd or 0)),
        "priced": usage.usd is not None,
        "unpriced": is_agent(run.role) and usage.usd is None,
    }


def _of_task(views: "Views", task: Task, event: Event) -> Counts:
    match event.fact:
        case f.Merged():
            # Counted from the runs, since `task.rounds` starts again when the owner says to retry.
            rounds = sum(run.outcome in _SPENDS_A_ROUND for id in task.authors if (run := views.get(Run, id)))
            first_pass = rounds <= 1 and all(verdict.passed for verdict in task.verdicts)
            return {"merged": 1, "first_pass": first_pass, "rounds": rounds, "open_ms": _ms(event.at - task.created)}
        case f.Cancelled():
            return {"cancelled": 1}
        case f.Ruled():
            return {"escalated": 1}
        case f.VerdictGiven(verdict) if any(fail != verdict for fail in gate.fails(task)):
            return {}  # It had been sent back already.
    return {f"back_{cause}": 1} if (cause := _cause(event.fact)) else {}


def _cause(fact: f.Fact) -> str | None:
    match fact:
        case f.Checked(check) if not check.passed:
            return "conflict" if check.conflicts else "check"
        case f.Committed(change) if change.secrets or change.markers:
            return "blemish"
        case f.RoundWasted():
            return "no_change"
        case f.VerdictGiven(verdict) if not verdict.passed:
            return verdict.role if verdict.run else OWNER
    return None


def _ms(seconds: float) -> int:
    return max(0, round(1000 * seconds))


def _add(connection: sqlite3.Connection, at: float, whose: tuple[str, ...], counts: Counts) -> None:
    columns = (*KEY, *counts)
    connection.executemany(
        f"insert into tallies ({', '.join(columns)}) values ({', '.join('?' * len(columns))})"
        f" on conflict do update set {', '.join(f'{name} = {name} + excluded.{name}' for name in counts)}",
        [(span, start_of(span, at), *whose, *counts.values()) for span in SPANS],
    )
