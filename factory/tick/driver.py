"""Ticking in the foreground, whenever something changes or a deadline comes."""

import sqlite3
import time
from collections.abc import Callable

from factory.domain.errors import FactoryError
from factory.domain.plan import upkeep
from factory.domain.plan.steps import Plan
from factory.domain.run import Run
from factory.host import wake
from factory.host.locks import held
from factory.runs.local import LocalWorld
from factory.store import Store, format
from factory.tick.apply import stop
from factory.tick.reap import reap
from factory.tick.tick import tick

BUSY_POLL, IDLE_POLL = 2, 30
"""Seconds between ticks that nothing asked for. They find killed runs, and what the owner did outside the factory."""
FRAME = 0.25


def tick_once(store: Store, world: LocalWorld) -> Plan:
    with held(world.home.lock("tick"), wait=True):
        world.reload()
        return tick(store, world)


def drive(store: Store, world: LocalWorld, show: Callable[[FactoryError | None], None], forever: bool = False) -> Plan:
    """Until nothing can move without the owner. `show` is called a few times a second, with the tick's error if any."""
    with wake.listening(world.home) as sleep:
        while True:
            planned, error = Plan((), ()), None
            try:
                planned = tick_once(store, world)
            except (FactoryError, sqlite3.OperationalError, OSError) as failure:
                # A slip in config.toml, or a disk that is full for a while, should not cost the runs under way.
                if not (forever or store.active_runs()):
                    raise
                error = _explained(failure, world)
            show(error)
            moving = bool(error) or not planned.settled
            if not (moving or forever):
                return planned
            due = min(planned.deadline or float("inf"), time.time() + (BUSY_POLL if moving else IDLE_POLL))
            while (left := due - time.time()) > 0 and not sleep(min(left, FRAME)):
                show(error)


def _explained(failure: Exception, world: LocalWorld) -> FactoryError:
    if isinstance(failure, sqlite3.Error) and format.is_damage(failure):
        return format.explain(failure, world.home.database)
    return failure if isinstance(failure, FactoryError) else FactoryError(f"{failure}; is the disk full?")


def halt(store: Store, world: LocalWorld, reason: str, subject: str | None = None) -> None:
    """Stop every run, or one task's or goal's, letting each save its work. When started again, conversations resume."""

    def doomed() -> list[Run]:
        return [run for run in store.active_runs() if subject is None or subject in (run.task, run.goal)]

    with held(world.home.lock("tick"), wait=True):
        for run in doomed():
            stop(store, world, run, reason)
        deadline = time.monotonic() + upkeep.GRACE
        while runs := doomed():
            if time.monotonic() > deadline:
                for run in runs:
                    world.launcher.kill(run)
            reap(store, world)
            time.sleep(0.05)
