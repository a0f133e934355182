"""Every limit beside how much of it is used, and what is waiting because of one."""

from collections.abc import Iterator

from msgspec.structs import replace

from factory.domain.config import Config
from factory.domain.controls import RuntimeState
from factory.domain.goal import Goal
from factory.domain.plan.spawn_gate import MB, SPARE_MEMORY
from factory.domain.record import Record
from factory.domain.run import CHECKS, is_agent
from factory.domain.task import Task
from factory.domain.usage import Usage, Window
from factory.domain.work import About
from factory.host import resources
from factory.host.home import Home
from factory.reports import progress
from factory.store import Store
from factory.store.views import OPEN_GOALS, OPEN_TASKS


class Spending(Record, frozen=True):
    """What running agents have reported so far is included."""

    subject: str
    """`day`, or the id of a goal, a task or a run."""
    setting: str
    usd: float | None
    max_usd: float
    tokens: int
    max_tokens: int


class Gauge(Record, frozen=True):
    what: str
    now: float
    limit: float
    setting: str
    reached: bool


class RuntimeStanding(Record, frozen=True):
    name: str
    paused: str
    """Why, if it is."""
    until: float | None
    """None while paused: until `factory resume`."""
    window: Window | None
    fallback: str | None


class Queued(Record, frozen=True):
    subject: str
    reason: str
    command: str
    until: float | None


class Limits(Record, frozen=True):
    paused: bool
    budgets: list[Spending]
    runtimes: list[RuntimeStanding]
    slots: list[Gauge]
    machine: list[Gauge]
    queued: list[Queued]
    """As of the last tick."""


def limits(store: Store, home: Home, config: Config) -> Limits:
    with store.reading():
        waits = store.query("select subject, reason, command, until from waits order by subject")
        return Limits(
            store.controls().paused,
            list(_budgets(store, home, config)),
            list(_runtimes(store, config)),
            list(_slots(store, config)),
            _machine(home, config),
            [Queued(**wait) for wait in waits],
        )


def _budgets(store: Store, home: Home, config: Config) -> Iterator[Spending]:
    budget, runs = config.budget, store.active_runs()
    live: dict[About, Usage] = {run.about: last.usage for run in runs if (last := progress.read(home, run.id))}

    def spending(subject: str, key: str, usd: float, logged: Usage, tokens: int | None = None) -> Spending:
        spent = sum((usage for about, usage in live.items() if key == "day" or subject in about[1:]), logged)
        tokens = tokens or round(usd * budget.tokens_per_usd)
        return Spending(subject, f"budget.{key}_usd", spent.usd, usd, spent.tokens, tokens)

    yield spending("day", "day", budget.day_usd, store.spent_today())
    for goal in store.views.where(Goal, OPEN_GOALS):
        if goal.staffing and goal.staffing.budget_usd < budget.goal_usd:
            directed = spending(goal.id, "goal", goal.staffing.budget_usd, goal.effort.spent)
            yield replace(directed, setting="the director's choice")
        else:
            yield spending(goal.id, "goal", budget.goal_usd, goal.effort.spent)
    for task in store.views.where(Task, f"{OPEN_TASKS} and status != 'todo'"):
        yield spending(task.id, "task", budget.task_usd, task.effort.spent)
    for run in runs:
        if run.order.allowance:
            yield spending(run.id, "run", run.order.allowance.usd, Usage(), run.order.allowance.tokens)


def _runtimes(store: Store, config: Config) -> Iterator[RuntimeStanding]:
    states, now = store.controls().runtimes, store.clock()
    for name in dict.fromkeys([config.runtime, *config.runtimes, *states]):
        state = states.get(name, RuntimeState())
        window = state.window if state.window and state.window.resets_at > now else None
        reason, until = state.pause(now) or ("", None)
        yield RuntimeStanding(name, reason, until, window, config.runtime_named(name).fallback)


def _slots(store: Store, config: Config) -> Iterator[Gauge]:
    def slots(what: str, used: int, limit: int, setting: str) -> Gauge:
        return Gauge(what, used, limit, setting, used >= limit)

    runs = store.active_runs()
    yield slots("agents", sum(is_agent(run.role) for run in runs), config.max_agents, "max_agents")
    yield slots("checks", sum(run.role in CHECKS for run in runs), config.max_checks, "max_checks")
    for name, runtime in config.runtimes.items():
        if runtime.max_agents:
            used = sum(run.order.runtime == name for run in runs)
            yield slots(f"agents on {name}", used, runtime.max_agents, f"runtimes.{name}.max_agents")


def _machine(home: Home, config: Config) -> list[Gauge]:
    machine, limits = resources.measure(home.root), config.limits
    memory, disk, load = machine.free_memory // MB, machine.free_disk // MB, machine.load
    least_memory, least_disk = SPARE_MEMORY // MB, limits.min_free_disk_mb
    return [
        Gauge("free memory (MB)", memory, least_memory, "", memory < least_memory),
        Gauge("free disk (MB)", disk, least_disk, "limits.min_free_disk_mb", disk < least_disk),
        Gauge("load per core", round(load, 2), limits.max_load, "limits.max_load", load > limits.max_load),
    ]
