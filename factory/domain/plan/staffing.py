"""The part of the spawn gate that concerns agents alone: a runtime that is ready, and money to spend."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from factory.domain import facts
from factory.domain.casting import cast, second_opinions
from factory.domain.config import AgentRole, Budget
from factory.domain.controls import RuntimeState
from factory.domain.goal import Goal
from factory.domain.plan.steps import Log, Start, Wait, log
from factory.domain.run import Order, Run
from factory.domain.snapshot import Snapshot
from factory.domain.task import Task
from factory.domain.usage import Allowance, Usage
from factory.domain.work import FACTORY, Hold


def staff(
    work: Task | Goal, role: AgentRole, order: Order, running: Sequence[Run], snapshot: Snapshot, now: float
) -> Start | Wait | Log:
    config = snapshot.config
    settings = cast(config, role, work.project, work.org)
    runtime, model = settings.runtime or config.runtime, settings.model
    if role == "reviewer":
        coder = work.effort.conversation
        others = second_opinions(config, work.project, work.org, coder.runtime if coder else None)
        runtime = next((other for other in others if not paused(other, snapshot, now)), runtime)
    if pause := paused(runtime, snapshot, now):
        fallback = config.runtime_named(runtime).fallback
        if not fallback:
            return pause._replace(subject=work.id)
        if other := paused(fallback, snapshot, now):
            return min(pause, other, key=lambda wait: wait.until or float("inf"))._replace(subject=work.id)
        runtime, model = fallback, None
    limit = config.runtime_named(runtime).max_agents
    if limit and sum(run.order.runtime == runtime for run in running) >= limit:
        return Wait(work.id, f"its {role} waits for a free slot (runtimes.{runtime}.max_agents = {limit})")
    allowance = _allowance(work, running, snapshot)
    if not isinstance(allowance, Allowance):
        return allowance
    if role == "coder" and isinstance(work, Task):
        goal = snapshot.goals.get(work.goal or "")
        model = work.tier or model or (goal.staffing.coder_tier if goal and goal.staffing else None)
    rationed = allowance != _worth(config.budget.run_usd, config.budget)
    return Start(work.about, replace(order, runtime=runtime, model=model, allowance=allowance, rationed=rationed))


def _worth(usd: float, budget: Budget) -> Allowance:
    return Allowance(usd, round(usd * budget.tokens_per_usd))


def paused(runtime: str, snapshot: Snapshot, now: float) -> Wait | None:
    if not (pause := snapshot.controls.runtimes.get(runtime, RuntimeState()).pause(now)):
        return None
    why, until = pause
    reason, command = f"the runtime {runtime} is paused: {why}", f"factory resume {runtime}"
    return Wait(runtime, reason, command, owner=until is None, until=until, news=True)


def covered_pauses(snapshot: Snapshot, now: float) -> Iterator[Wait]:
    """Nothing waits for a runtime that another stands in for, but the owner should still hear of it."""
    reviewers = second_opinions(snapshot.config, "", None, None)
    for name, runtime in snapshot.config.runtimes.items():
        if (runtime.fallback or name in reviewers) and (pause := paused(name, snapshot, now)):
            yield pause._replace(owner=False, until=None)


class _Purse(NamedTuple):
    """One of the budgets that a run is paid from."""

    key: str
    usd: float
    spent: Usage
    pays_for: Callable[[Run], bool]
    work: Task | Goal | None = None
    """What is held when it is spent. The day's belongs to none, and refills by itself."""


def _purses(work: Task | Goal, snapshot: Snapshot) -> list[_Purse]:
    budget = snapshot.config.budget
    purses = [_Purse("day", budget.day_usd, snapshot.spent_today, lambda run: True)]
    if goal := snapshot.goals.get(work.about.goal or ""):
        purses.append(_Purse("goal", budget.goal_usd, goal.effort.spent, lambda run: run.goal == work.about.goal, goal))
        if goal.staffing:  # Nothing is set aside from the director's figure: a small one would make agents take turns.
            purses.append(_Purse("director", goal.staffing.budget_usd, goal.effort.spent, lambda run: False, goal))
    if isinstance(work, Task):
        purses.append(_Purse("task", budget.task_usd, work.effort.spent, lambda run: run.task == work.id, work))
    return purses


def _allowance(work: Task | Goal, running: Sequence[Run], snapshot: Snapshot) -> Allowance | Wait | Log:
    """What running agents may still spend is set aside, so that together they cannot pass a budget."""
    config = snapshot.config
    worth = partial(_worth, budget=config.budget)
    allowance = worth(config.budget.run_usd)
    metered = [run for run in running if config.runtime_named(run.order.runtime or "").kind != "command"]
    for purse in _purses(work, snapshot):
        left = worth(purse.usd).less(purse.spent)
        if left.exhausted or (not purse.work and _is_scant(left, worth(min(purse.usd, config.budget.run_usd)))):
            return _spent(work, purse, worth(purse.usd))
        promised = [run.order.allowance for run in metered if run.order.allowance and purse.pays_for(run)]
        free = Allowance(left.usd - sum(a.usd for a in promised), left.tokens - sum(a.tokens for a in promised))
        if promised and _is_scant(free, allowance):
            return Wait(work.id, f"running agents may use what is left of budget.{purse.key}_usd")
        allowance = Allowance(min(allowance.usd, free.usd), min(allowance.tokens, free.tokens))
    return allowance


def _is_scant(left: Allowance, wanted: Allowance) -> bool:
    """A run with so little would be cut short, and cost its task a round, where waiting costs nothing."""
    return left.usd < wanted.usd / 4 or left.tokens < wanted.tokens / 4


def _spent(work: Task | Goal, purse: _Purse, whole: Allowance) -> Wait | Log:
    setting = "" if purse.key == "director" else f" (budget.{purse.key}_usd)"
    reason = f"the {purse.key}'s budget of ${whole.usd:g} or {whole.tokens:,} tokens is spent{setting}"
    if purse.work:
        return log(purse.work.about, facts.Held(Hold(FACTORY, reason)))
    return Wait(work.id, reason, "factory config set budget.day_usd DOLLARS", owner=True)
