"""The factory at a glance: what needs the owner, who is working, what is open, and what it has cost."""

from factory.domain import ids
from factory.domain.record import Record
from factory.domain.run import CHORES, Run
from factory.domain.usage import Usage
from factory.host.home import Home
from factory.reports import progress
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
        stages = store.query(f"select status, count(*) as n from tasks where {OPEN_TASKS} group by status")
        counts = {row["status"]: row["n"] for row in stages}
        return Board(needs(store), working, counts, spent.tokens, spent.usd, controls.frozen, controls.paused)


def needs(store: Store) -> list[Need]:
    """Held work shows at once, and the plan's other reasons from the last tick on. One cause is one need."""
    held = "select id as subject, reason, command from {} where status = 'held' and command != ''"
    rows = store.query(f"{held.format('goals')} union all {held.format('tasks')}")
    known = {row["subject"] for row in rows}
    waiting = store.query("select subject, reason, command from waits where owner order by subject")
    causes: dict[tuple[str, str], list[str]] = {}
    for row in rows + [row for row in waiting if row["subject"] not in known and _still_waits(store, row)]:
        causes.setdefault((row["reason"], row["command"]), []).append(row["subject"])
    return [Need(tuple(subjects), reason, command) for (reason, command), subjects in causes.items()]


def _still_waits(store: Store, wait: dict[str, str]) -> bool:
    subject = wait["subject"]
    if subject[:2] not in ("T-", "G-") or not subject[2:].isdigit():
        return True
    table, is_open = ("tasks", OPEN_TASKS) if ids.kind_of(subject) == "task" else ("goals", OPEN_GOALS)
    return bool(store.value(f"select 1 from {table} where number = ? and +{is_open}", ids.number(subject)))


def agents(store: Store, home: Home) -> list[Agent]:
    return [_agent(run, home) for run in store.active_runs() if run.role not in CHORES]


def _agent(run: Run, home: Home) -> Agent:
    last = progress.read(home, run.id)
    heard, activity, usage = (last.at, last.activity, last.usage) if last else (run.started, "starting", Usage())
    order, subject = run.order, run.about.subject
    return Agent(
        run.id,
        run.role,
        subject,
        run.project,
        order.runtime,
        order.model,
        run.started,
        heard,
        activity,
        usage.tokens,
        usage.usd,
    )
