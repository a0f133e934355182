"""Working in the foreground, until nothing can move or the owner interrupts."""

import signal

from rich.console import Console
from rich.live import Live

from factory.cli.display import Display, line
from factory.cli.status import print_needs
from factory.desk import Desk, readiness
from factory.domain.errors import Refused
from factory.domain.run import AGENTS
from factory.host.locks import held
from factory.reports import board, units
from factory.store.views import OPEN_GOALS, OPEN_TASKS
from factory.tick import driver

INTERRUPTED = 130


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
    with held(desk.home.lock("driver"), wait=False) as in_charge:
        try:
            with Live(console=console, auto_refresh=False, transient=True) as live:
                display = Display(desk, live, since, " (made up)" if scripted else "")
                planned = driver.drive(store, desk.world, display.show, forever)
        except KeyboardInterrupt:
            if in_charge and not desk.home.is_up:
                driver.halt(store, desk.world, "`factory run` was interrupted")
                console.print(
                    "Stopped." if scripted else "Stopped, with the work kept. `factory run` picks it up again."
                )
            return INTERRUPTED
    waiting = any(wait.owner for wait in planned.waits)
    console.print(line(f"{'Waiting for you' if waiting else 'Nothing left to do'}. {display.totals()}", "bold"))
    print_needs(board.needs(store))
    return Refused.exit_code if waiting else 0


def _budgets(desk: Desk) -> str:
    budget = desk.config.budget
    caps = {"run": budget.run_usd, "task": budget.task_usd, "goal": budget.goal_usd, "day": budget.day_usd}
    dollars, tokens = ", ".join(f"${usd:g} a {each}" for each, usd in caps.items()), units.tokens(budget.tokens_per_usd)
    return f"Budgets: {dollars}; or {tokens} tokens for each dollar. See `factory config show`."
