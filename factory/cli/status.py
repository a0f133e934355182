"""`factory status`, `inbox` and `agents`."""

import time
from collections.abc import Sequence

import click
import msgspec

from factory.cli import common
from factory.cli.output import clip, print_json, say, section, table
from factory.domain.text import counted
from factory.host import token, wake
from factory.host.home import Home
from factory.reports import board, listings, units

OPEN_ROWS = 30


@click.command()
@common.json_option
def status(as_json: bool) -> None:
    """What needs you, who is working, what is open and what it has cost.

    \b
    Example:
      factory status
    """
    home, store = Home.locate(), common.open_current_store()
    state, work = board.board(store, home), listings.open_work(store, OPEN_ROWS)
    driver = wake.driver(home)
    if as_json:
        print_json(msgspec.structs.asdict(state) | {"driver": driver, "open": work})
        return
    switches = [word for word, on in (("paused", state.paused), ("frozen", state.frozen is not None)) if on]
    running = f"Running under `{driver}`" if driver else "Not running; `factory run` or `factory up` starts it"
    say(f"{', '.join([running, *switches])}. Last 24 h: {units.cost(state.tokens_today, state.usd_today)}.")
    if web := token.address(home):
        say(f"Web UI: {web.url}\nFrom another machine, first: {web.tunnel}")
    print_needs(state.needs)
    if state.agents:
        say()
        _print_agents(state.agents)
    say()
    rows = ((each["id"], each["status"], clip(each["title"], 50), each["reason"]) for each in work)
    table(("ID", "STATUS", "TITLE", "REASON"), rows, 'Nothing is open. Try `factory run "what you want"`.')
    if (more := sum(board.stages(store).values()) - OPEN_ROWS) > 0:
        say(f"{counted(more, 'more task')}; `factory task list` has them.")


@click.command()
@common.json_option
def inbox(as_json: bool) -> None:
    """What waits for you, each with the command that moves it on.

    \b
    Example:
      factory inbox --json
    """
    needs = board.needs(common.open_current_store())
    if as_json:
        print_json(needs)
    elif needs:
        print_needs(needs)
    else:
        say("Nothing needs you.")


@click.command()
@common.json_option
def agents(as_json: bool) -> None:
    """The agents and checks that are running, and what each is doing.

    \b
    Example:
      watch factory agents
    """
    working = board.agents(common.open_store(), Home.locate())
    if as_json:
        print_json(working)
    else:
        _print_agents(working)


def print_needs(needs: Sequence[board.Need]) -> None:
    for need in needs:
        more = f" and {len(need.subjects) - 5} more" if len(need.subjects) > 5 else ""
        section(f"Needs you: {', '.join(need.subjects[:5])}{more}", [need.reason, f"-> {need.command}"])


def _print_agents(working: Sequence[board.Agent]) -> None:
    headings = ("RUN", "ROLE", "ON", "WORKER", "TIME", "COST", "DOING")
    table(headings, map(_agent_row, working), "No agent is running.", optional="WORKER")


def _agent_row(agent: board.Agent) -> tuple[object, ...]:
    took, cost = units.duration(time.time() - agent.started), units.cost(agent.tokens, agent.usd)
    return agent.run, agent.role, agent.subject, agent.worker, took, cost, agent.activity
