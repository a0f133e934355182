"""`factory limits`."""

from datetime import datetime

import click

from factory import config
from factory.cli import common
from factory.cli.output import print_json, say, table
from factory.host.home import Home
from factory.reports import limits as report
from factory.reports import units


@click.command()
@common.json_option
def limits(as_json: bool) -> None:
    """Budgets against spend, runtimes, slots, the machine's headroom, and what is queued and why.

    \b
    Example:
      factory limits
    """
    home = Home.locate()
    found = report.limits(common.open_store(), home, config.load(home))
    if as_json:
        print_json(found)
        return
    if found.paused:
        say("The factory is paused; `factory resume` goes on.\n", bold=True)
    table(("BUDGET", "DOLLARS", "TOKENS", "SETTING"), map(_spending, found.budgets))
    say()
    table(("RUNTIME", "WINDOW", "STATE"), map(_runtime, found.runtimes))
    say()
    table(("ROOM", "NOW", "LIMIT", "", "SETTING"), map(_gauge, found.slots + found.machine))
    say()
    table(("QUEUED", "WHY"), map(_queued, found.queued), "Nothing is queued.")


def _spending(each: report.Spending) -> tuple[str, ...]:
    dollars = f"{units.dollars(each.usd)} of {units.dollars(each.max_usd)}"
    return each.subject, dollars, f"{units.tokens(each.tokens)} of {units.tokens(each.max_tokens)}", each.setting


def _runtime(each: report.RuntimeStanding) -> tuple[str, ...]:
    window = f"{each.window.used:.0%} used, resets {_when(each.window.resets_at)}" if each.window else "-"
    if not each.paused:
        return each.name, window, "ready"
    until = _when(each.until) if each.until else f"`factory resume {each.name}`"
    fallback = f", with {each.fallback} as its fallback" if each.fallback else ""
    return each.name, window, f"paused until {until}{fallback}: {each.paused}"


def _gauge(each: report.Gauge) -> tuple[str, ...]:
    return each.what, f"{each.now:,.10g}", f"{each.limit:,.10g}", "reached" if each.reached else "", each.setting


def _queued(each: report.Queued) -> tuple[str, ...]:
    until = f" (next try {_when(each.until)})" if each.until else ""
    return each.subject, each.reason + until + (f" -> {each.command}" if each.command else "")


def _when(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%a %H:%M}"
