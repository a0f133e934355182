"""The factory at a glance: what needs the owner, who is working, what is open, and what it has cost."""

from factory.domain import ids
from factory.domain.goal import Goal
from factory.domain.progress import Progress
from factory.domain.record import Record
from factory.domain.run import CHORES, Run
from factory.domain.task import Task
from factory.domain.usage import Usage
from factory.host.home import Home
from factory.reports import listings, progress
from factory.store import Store
from factory.store.views import OPEN_GOALS, OPEN_TASKS


class Need(Record, frozen=True):
    subjects: tuple[str, ...]
    reason: str
    command: str


class Agent(Record, frozen=True):
    """A run under way. A check is shown as one too."""

    run: str
    role: str
    subject: str
    project: str | None
    runtime: str | None
    model: str | None
    worker: str | None
    started: float
    heard: float
    """When it last showed a sign of life."""
    activity: str
    tokens: int
    usd: float | None


class Board(Record, frozen=True):
    needs: list[Need]
    agents: list[Agent]
    stages: dict[str, int]
    """Open tasks by status."""
    tokens_today: int
    usd_today: float | None
    frozen: str | None
    paused: bool


def board(store: Store, home: Home) -> Board:
    with store.reading():
        working, controls = agents(store, home), store.controls()
        spent = sum((Usage(agent.tokens, usd=agent.usd) for agent in working), store.spent_today())
        return Board(needs(store), working, stages(store), spent.tokens, spent.usd, controls.frozen, controls.paused)


def stages(store: Store, project: str | None = None, org: str | None = None) -> dict[str, int]:
    """Open tasks by status. A status that none has is left out."""
    condition, params = listings.matching({"project": project, "org": org})
    counts = f"select status, count(*) as n from tasks indexed by idx_tasks_status where {OPEN_TASKS} and {condition}"
    return {row["status"]: row["n"] for row in store.query(f"{counts} group by status", *params)}


def needs(store: Store) -> list[Need]:
    """Held work shows at once, and the plan's other reasons from the last tick on. One cause is one need."""
    held: list[Task | Goal] = [*store.views.where(Goal, "status = 'held'"), *store.views.where(Task, "status = 'held'")]
    causes = {work.id: (it.reason, it.command) for work, it in listings.standings(store, held) if it.command}
    for wait in store.query("select subject, reason, command from waits where owner order by subject"):
        if wait["subject"] not in causes and not _has_ended(store, wait["subject"]):
            causes[wait["subject"]] = (wait["reason"], wait["command"])
    subjects: dict[tuple[str, str], list[str]] = {}
    for subject, cause in causes.items():
        subjects.setdefault(cause, []).append(subject)
    return [Need(tuple(alike), reason, command) for (reason, command), alike in subjects.items()]


def _has_ended(store: Store, subject: str) -> bool:
    if not ids.is_work(subject):
        return False
    table, is_open = ("tasks", OPEN_TASKS) if ids.kind_of(subject) == "task" else ("goals", OPEN_GOALS)
    return not store.value(f"select 1 from {table} where number = ? and +{is_open}", ids.number(subject))


def agents(store: Store, home: Home) -> list[Agent]:
    return [_agent(run, home) for run in store.active_runs() if run.role not in CHORES]


def _agent(run: Run, home: Home) -> Agent:
    last = progress.read(home, run.id) or Progress(run.started, "starting")
    return Agent(
        run=run.id,
        role=run.role,
        subject=run.about.subject,
        project=run.project,
        runtime=run.order.runtime,
        model=run.order.model,
        worker=run.worker.name if run.worker else None,
        started=run.started,
        heard=last.at,
        activity=last.activity,
        tokens=last.usage.tokens,
        usd=last.usage.usd,
    )
