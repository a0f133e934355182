"""Working in the foreground: the story of the work as it happens and, on a terminal, a board beneath it."""

import signal
import time
from datetime import datetime

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from factory.cli.output import COLOUR_OF, clip
from factory.cli.status import print_needs
from factory.desk import Desk, readiness
from factory.domain.errors import FactoryError, Refused
from factory.domain.run import AGENTS
from factory.domain.text import plain
from factory.host.locks import held
from factory.reports import board, listings, story, units
from factory.store.views import OPEN_GOALS, OPEN_TASKS
from factory.tick import driver

INTERRUPTED = 130
ROWS = 12
_STYLES = {"merged": "bold green", "goal_audited": "bold", "denied": "yellow", "held": "yellow", "noticed": "yellow"}


def work(desk: Desk, since: int, forever: bool = False, scripted: bool = False) -> int:
    """Returns the exit code. Events after `since` are told. A `scripted` model's costs are marked as made up."""
    store, console = desk.store, Console(highlight=False)
    if store.value(f"select 1 from tasks where {OPEN_TASKS} union all select 1 from goals where {OPEN_GOALS}"):
        readiness.require_sandbox(desk.config)
        if not scripted and not store.value(f"select 1 from runs where role in {AGENTS}"):
            console.print(_line(_budgets(desk), "dim"), soft_wrap=True)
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
    console.print(_line(f"{'Waiting for you' if waiting else 'Nothing left to do'}. {display.totals()}", "bold"))
    print_needs(board.needs(store))
    return Refused.exit_code if waiting else 0


def _budgets(desk: Desk) -> str:
    budget = desk.config.budget
    caps = {"run": budget.run_usd, "task": budget.task_usd, "goal": budget.goal_usd, "day": budget.day_usd}
    dollars, tokens = ", ".join(f"${usd:g} a {each}" for each, usd in caps.items()), units.tokens(budget.tokens_per_usd)
    return f"Budgets: {dollars}; or {tokens} tokens for each dollar. See `factory config show`."


def _line(text: str, style: str = "") -> Text:
    """Text, and never markup."""
    return Text(" ".join(plain(text).split()), style)


class Display:
    def __init__(self, desk: Desk, live: Live, since: int, caveat: str) -> None:
        self._desk, self._live, self._told, self._caveat = desk, live, since, caveat
        self._began, self._error = time.time(), ""

    def show(self, error: FactoryError | None) -> None:
        console = self._live.console
        for row in list(self._desk.store.rows("seq > ?", self._told)):
            self._told = row.seq
            if sentence := story.tell(event := row.event):
                when = datetime.fromtimestamp(row.at).strftime("%H:%M:%S ")
                told = _line(clip(sentence, 400), _STYLES.get(row.kind, "dim" if row.kind == "run_started" else ""))
                console.print(
                    Text.assemble((when, "dim"), (f"{event.about.subject:7}", "cyan"), " ", told), soft_wrap=True
                )
        if str(error or "") != self._error:
            self._error = str(error or "")
            console.print(_line(self._error, "red"), soft_wrap=True)
        if console.is_terminal:
            self._live.update(self._board(), refresh=True)

    def totals(self) -> str:
        spent = self._desk.store.spent_since(self._began)
        return f"{units.duration(time.time() - self._began)}, {units.cost(spent.tokens, spent.usd)}{self._caveat}."

    def _board(self) -> RenderableType:
        store, now = self._desk.store, time.time()
        state = board.board(store, self._desk.home)
        fixed = (Column(no_wrap=True) for _ in range(4))
        table = Table(*fixed, Column(no_wrap=True, ratio=1), box=None, show_header=False, expand=True, pad_edge=False)
        busy = [agent.subject for agent in state.agents]
        open_work = sorted(listings.open_work(store, 200), key=lambda each: each["id"] not in busy)
        for each in open_work[:ROWS]:
            status, cost = (
                _line(each["status"], COLOUR_OF.get(each["status"], "")),
                units.cost(each["tokens"], each["usd"]),
            )
            title = _line(": ".join(filter(None, (each["title"], each["reason"]))))
            table.add_row(Text(each["id"], "bold"), status, "", Text(cost if each["tokens"] else "", "dim"), title)
            for agent in (agent for agent in state.agents if agent.subject == each["id"]):
                cost = units.cost(agent.tokens, agent.usd) if agent.tokens else ""
                table.add_row(
                    "", f"  {agent.role}", units.duration(now - agent.started), cost, _line(agent.activity), style="dim"
                )
        more = f"{len(open_work) - ROWS} more. " if len(open_work) > ROWS else ""
        today = f"{more}Last 24 h: {units.cost(state.tokens_today, state.usd_today)}{self._caveat}. Ctrl-C stops."
        return Group("", table, Text(today, "dim"))
