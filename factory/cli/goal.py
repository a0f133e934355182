"""`factory goal`."""

from typing import get_args

import click

from factory.cli import common
from factory.cli.output import clip, headline, print_json, say, section, table
from factory.domain.lifecycle import GoalStatus
from factory.reports import details, listings, units


@click.group()
def goal() -> None:
    """Inspect and cancel goals. `factory ask` makes one."""


@goal.command("list")
@click.option(
    "--status", type=click.Choice(get_args(GoalStatus)), metavar="STATUS", help="Only goals with this status."
)
@common.project_filter
@common.limit_option
@common.json_option
def list_(status: str | None, project: str | None, limit: int, as_json: bool) -> None:
    """List goals.

    \b
    Example:
      factory goal list --status active
    """
    store = common.open_store()
    goals = listings.goals(store, limit, status=status, project=common.known_project(store, project))
    if as_json:
        print_json(goals)
    else:
        empty = 'No goals. `factory run "what you want"` makes one.'
        table(("ID", "STATUS", "COST", "TITLE", "REASON"), map(_row, goals), empty)


def _row(goal: listings.Json) -> tuple[str, ...]:
    return goal["id"], goal["status"], units.dollars(goal["usd"]), clip(goal["title"], 60), goal["reason"]


@goal.command()
@common.id_argument("goal")
@common.json_option
def show(id: str, as_json: bool) -> None:
    """Show a goal's request, success criteria, team and plan.

    \b
    Example:
      factory goal show g1
    """
    found = details.goal(common.open_store(), id)
    if as_json:
        print_json(found)
        return
    headline(found)
    say(f"{found['project']}, {units.cost(found['tokens'], found['usd'])}")
    section("Request", [found["request"]])
    section("Messages", (f"{message.sender}: {message.text}" for message in found["messages"]))
    section("Success criteria", (f"{each.id}  {each.text}" for each in found["criteria"]))
    if team := found["staffing"]:
        section("Team", [f"{team}. {team.reason}".rstrip()])
    for task in found["tasks"]:
        after = f", after {', '.join(task['after'])}" if task["after"] else ""
        section(f"{task['id']}  {task['title']} ({task['status']}{after})", (each.text for each in task["criteria"]))
    section("Gaps", found["gaps"])
    section("Next", [found["command"]])


@goal.command()
@common.id_argument("goal")
@common.reason_argument
def cancel(id: str, reason: str) -> None:
    """Cancel a goal and its open tasks. What has merged stays.

    \b
    Example:
      factory goal cancel g1
    """
    desk = common.open_desk()
    desk.cancel(desk.store.goal(id), reason)
    say(f"{id} is cancelled.")
