"""A run's way into the log: it claims itself once, and its ending is recorded once."""

from typing import TYPE_CHECKING

from factory.domain import endings, facts, ids
from factory.domain.change import Change
from factory.domain.facts import Fact
from factory.domain.process import Process
from factory.domain.run import Outcome, Run
from factory.domain.task import Task
from factory.domain.work import About
from factory.runs.jobs import Report
from factory.store import Store
from factory.store.views import OPEN_GOALS, OPEN_TASKS

if TYPE_CHECKING:
    from factory.domain.conclusions import Conclusion
    from factory.domain.results import Result


def claim(store: Store, id: str, process: Process) -> Run | None:
    """None if another process has the run, or it is over."""
    with store.transaction():
        run = store.run(id)
        if run.claimed or run.ended is not None or run.stop_asked is not None:
            return None
        store.append(run.about, facts.Claimed(process))
        return store.run(id)


def record(store: Store, id: str, report: Report, result: "Result | None" = None, change: Change | None = None) -> None:
    """What a superseded run spent still counts. What it concluded does not."""
    with store.transaction():
        run = store.run(id)
        if run.ended is not None:
            return
        outcome, detail = _outcome(run, report)
        work = store.work(run.about.subject) if run.task or run.goal else None
        entries: list[tuple[About, Fact]] = []
        why = work and endings.superseded(run, work, store.project(work.project).policy)
        if why == endings.SENT_BACK and result and _conclude(store, run, result, change).outcome == "failed":
            why = None  # A second fail counts, since the first may yet be lifted.
        if why:
            if outcome not in ("passed", "failed", "limit", "login", "outage"):
                outcome, detail = "superseded", why
        elif result:
            conclusion = _conclude(store, run, result, change)
            outcome, entries = conclusion.outcome, list(conclusion.entries)
        else:
            entries = [(run.about, fact) for fact in endings.consequences(run, outcome, detail, report.usage)]
        for about, fact in [(run.about, _ended(run, outcome, detail, report)), *entries]:
            store.append(about, fact)


def _outcome(run: Run, report: Report) -> tuple[Outcome, str]:
    if report.ending in ("stopped", "lost") and run.stop_asked is not None:
        return "stuck" if run.detail == endings.OVERTIME and not report.slept else "stopped", run.detail
    if report.ending == "done" and run.order.recipe:
        failed = [step.summary for step in report.steps if not step.passed]
        if not failed and not set(run.order.recipe.commands) <= {(step.kind, step.command) for step in report.steps}:
            return "fault", "it did not run every command"
        return "failed" if failed else "passed", "; ".join(failed)
    return report.ending, report.detail


def _ended(run: Run, outcome: Outcome, detail: str, report: Report) -> facts.RunEnded:
    return facts.RunEnded(
        run.role,
        outcome,
        detail,
        run.order.runtime,
        report.usage.bounded(),
        report.session,
        report.window,
        report.retry_at,
        report.steps if outcome in ("passed", "failed") else (),
        report.refused_hosts,
    )


def _conclude(store: Store, run: Run, result: "Result", change: Change | None) -> "Conclusion":
    from factory.domain.conclusions import Context, conclude  # Only an agent's run pays for pydantic.

    siblings = store.views.where(Task, f"project = ? and {OPEN_TASKS}", run.project) if run.role == "lead" else []
    context = Context(
        run,
        goal=store.goal(run.goal) if run.goal else None,
        task=store.task(run.task) if run.task else None,
        open_goals=[row["id"] for row in store.query(f"select id from goals where {OPEN_GOALS}")],
        dependents=[task for task in siblings if run.task in task.after],
        next_task=ids.number(store.next_id("task")),
        change=change,
    )
    return conclude(context, result)
