"""The story of the work as it happens and, on a terminal, a board beneath it."""

import time
from datetime import datetime

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Column, Table
from rich.text import Text

from factory.cli.output import COLOUR_OF, clip, one_line
from factory.desk import Desk
from factory.domain import facts
from factory.domain.errors import FactoryError
from factory.domain.facts import Event
from factory.reports import board, listings, story, units

ROWS = 10


def line(text: str, style: str = "") -> Text:
    """Text, and never markup."""
    return Text(one_line(text), style)


def _style(fact: facts.Fact) -> str:
    match fact:
        case facts.Merged() | facts.GoalAudited(gaps=()):
            return "bold green"
        case facts.VerdictGiven(result) | facts.Checked(result):
            return "" if result.passed else "red"
        case facts.Denied() | facts.Held() | facts.Noticed() | facts.RoundWasted() | facts.RunEnded():
            return "yellow"
    return ""


class Display:
    def __init__(self, desk: Desk, live: Live, since: int, caveat: str) -> None:
        self._desk, self._live, self._console = desk, live, live.console
        self._told, self._caveat = since, caveat
        self._began, self._error = time.time(), ""

    def show(self, error: FactoryError | None) -> None:
        for row in list(self._desk.store.rows("seq > ?", self._told)):
            self._told = row.seq
            self._tell(row.event)
        if str(error or "") != self._error:
            self._error = str(error or "")
            self._console.print(line(self._error, "red"), soft_wrap=True)
        if self._console.is_terminal:
            self._live.update(self._board(), refresh=True)

    def totals(self) -> str:
        spent = self._desk.store.spent_since(self._began)
        return f"{units.duration(time.time() - self._began)}, {units.cost(spent.tokens, spent.usd)}{self._caveat}."

    def _tell(self, event: Event) -> None:
        if not (sentence := story.tell(event)):
            return
        lead = Text.assemble(
            (f"{datetime.fromtimestamp(event.at):%H:%M:%S} ", "dim"), (f"{event.about.subject:7} ", "cyan")
        )
        told = line(clip(sentence, 400), _style(event.fact))
        if not self._console.is_terminal:
            self._console.print(lead + told, soft_wrap=True)
        elif not isinstance(event.fact, facts.RunStarted):  # The board shows who is running.
            hanging = Table.grid(Column(no_wrap=True, min_width=len(lead)), Column(overflow="fold"))
            hanging.add_row(lead, told)
            self._console.print(hanging)

    def _board(self) -> RenderableType:
        store = self._desk.store
        state, open_work = board.board(store, self._desk.home), listings.open_work(store, 200)
        fixed = (Column(no_wrap=True, width=width) for width in (6, 10, 7, 20))
        table = Table(*fixed, Column(no_wrap=True, ratio=1), box=None, show_header=False, expand=True, pad_edge=False)
        busy = {agent.subject for agent in state.agents}
        shown = sorted(open_work, key=lambda each: each["id"] not in busy)[:ROWS]
        for each in sorted(shown, key=lambda each: each["id"]):
            status = line(each["status"], COLOUR_OF.get(each["status"], ""))
            table.add_row(Text(each["id"], "bold"), status, "", _cost(each["tokens"], each["usd"]), line(each["title"]))
            for agent in (agent for agent in state.agents if agent.subject == each["id"]):
                took, cost = units.duration(time.time() - agent.started), _cost(agent.tokens, agent.usd)
                table.add_row("", f"  {agent.role}", took, cost, line(agent.activity), style="dim")
            if each["reason"] and each["id"] not in busy:
                table.add_row("", "", "", "", line(each["reason"]), style="dim")
        more = f"{len(open_work) - ROWS} more. " if len(open_work) > ROWS else ""
        today = f"{more}Last 24 h: {units.cost(state.tokens_today, state.usd_today)}{self._caveat}. Ctrl-C stops."
        return Group("", table, Text(today, "dim"))


def _cost(tokens: int, usd: float | None) -> str:
    return units.cost(tokens, usd) if tokens else ""
