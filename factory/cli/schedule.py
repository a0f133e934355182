"""`factory schedule`."""

from datetime import datetime

import click
from msgspec.structs import asdict

from factory.cli import common
from factory.cli.output import print_json, say, table
from factory.desk import projects, schedules
from factory.reports import listings


@click.group()
def schedule() -> None:
    """File a request again and again, at the times of a cron expression."""


@schedule.command()
@click.argument("name")
@click.argument("cron")
@click.argument("request")
@common.project_option
def add(name: str, cron: str, request: str, project: str | None) -> None:
    """Add a recurring request. CRON has five fields, in this machine's time zone.

    A turn is skipped while the last one's goal is open, the queue is deep or the factory is paused.

    \b
    Example:
      factory schedule add deps "0 3 * * 1" "update the dependencies that have a patch release"
    """
    desk = common.open_desk()
    added = schedules.add(desk, name, projects.choose(desk.config, project), cron, request)
    say(f"{name} is first due at {_when(added.due)}. It is filed while `factory up` or `factory run` is active.")


@schedule.command("list")
@common.json_option
def list_(as_json: bool) -> None:
    """List the recurring requests.

    \b
    Example:
      factory schedule list
    """
    found = common.open_store().controls().schedules.items()
    if as_json:
        print_json([{"name": name} | asdict(each) | {"due": listings.iso(each.due)} for name, each in found])
        return
    rows = ((name, each.project, each.cron, _when(each.due), each.last_goal, each.request) for name, each in found)
    headings = ("NAME", "PROJECT", "CRON", "DUE", "LAST", "REQUEST")
    table(headings, rows, "No schedules. `factory schedule add` makes one.")


@schedule.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a recurring request. A goal that it has filed goes on.

    \b
    Example:
      factory schedule remove deps
    """
    schedules.remove(common.open_desk(), name)
    say(f"{name} is removed.")


def _when(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M}"
