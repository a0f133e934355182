"""Working in the foreground, until nothing can move or the owner interrupts."""

import signal
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console
from rich.live import Live

from factory.cli.display import Display, line
from factory.cli.status import print_needs
from factory.desk import Desk, readiness
from factory.domain.errors import FactoryError, Refused
from factory.domain.run import AGENTS
from factory.host.locks import held, is_held
from factory.reports import board, units
from factory.store.views import OPEN_GOALS, OPEN_TASKS
from factory.tick import driver

INTERRUPTED = 130


class _Charge(ExitStack):
    """Of several `factory run`, one holds the lock and answers for the agents. When it goes, another takes over."""

    def __init__(self, lock: Path) -> None:
        super().__init__()
        self._lock, self._ours = lock, False

    def take(self) -> bool:
        if not (self._ours or is_held(self._lock)):
            self._ours = self.enter_context(held(self._lock, wait=False))
        return self._ours


def work(desk: Desk, since: int, forever: bool = False, scripted: bool = False) -> int:
    """Returns the exit code. Events after `since` are told. A `scripted` model's costs are marked as made up."""
    store, console = desk.store, Console(highlight=False)
    if store.value(f"select 1 from tasks where {OPEN_TASKS} union all select 1 from goals where {OPEN_GOALS}"):
        readiness.require_launcher(desk.config)
        if not scripted and not store.value(f"select 1 from runs where role in {AGENTS}"):
            console.print(line(_budgets(desk), "dim"), soft_wrap=True)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    with _Charge(desk.home.lock("driver")) as charge:
        charge.take()

        def show(error: FactoryError | None) -> None:
            charge.take()
            display.show(error)

        try:
            with Live(console=console, auto_refresh=False, transient=True) as live:
                display = Display(desk, live, since, " (made up)" if scripted else "")
                planned = driver.drive(store, desk.world, show, forever)
        except (KeyboardInterrupt, SystemExit) as cause:  # rich exits when its output is closed.
            if desk.home.is_up or not charge.take():
                other = "`factory up`" if desk.home.is_up else "another `factory run`"
                console.print(f"The work goes on, under {other}.")
            else:
                driver.halt(store, desk.world, "`factory run` was interrupted")
                console.print(
                    "Stopped." if scripted else "Stopped, with the work kept. `factory run` picks it up again."
                )
            return INTERRUPTED if isinstance(cause, KeyboardInterrupt) else FactoryError.exit_code
    waiting = any(wait.owner for wait in planned.waits)
    console.print(line(f"{'Waiting for you' if waiting else 'Nothing left to do'}. {display.totals()}", "bold"))
    print_needs(board.needs(store))
    return Refused.exit_code if waiting else 0


def _budgets(desk: Desk) -> str:
    budget = desk.config.budget
    caps = {"run": budget.run_usd, "task": budget.task_usd, "goal": budget.goal_usd, "day": budget.day_usd}
    dollars, tokens = ", ".join(f"${usd:g} a {each}" for each, usd in caps.items()), units.tokens(budget.tokens_per_usd)
    return f"Budgets: {dollars}; or {tokens} tokens for each dollar. See `factory config show`."
