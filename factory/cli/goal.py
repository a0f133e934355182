"""`factory goal`."""

from typing import get_args

import click

from factory.cli import common
from factory.cli.output import print_json, say, section, table
from factory.domain import ids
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
        return print_json(goals)
    rows = (
        (each["id"], each["status"], units.dollars(each["usd"]), each["title"][:60], each["reason"]) for each in goals
    )
    return table(
        ("ID", "STATUS", "COST", "TITLE", "REASON"), rows, 'No goals. `factory run "what you want"` makes one.'
    )


@goal.command()
@click.argument("id")
@common.json_option
def show(id: str, as_json: bool) -> None:
    """Show a goal's request, success criteria, team and plan.

    \b
    Example:
      factory goal show g1
    """
    found = details.goal(common.open_store(), ids.parse(id, "goal"))
    if as_json:
        return print_json(found)
    say(f"{found['id']}  {found['title']}", bold=True)
    say(": ".join(filter(None, (found["status"], found["reason"]))))
    say(f"{found['project']}, {units.cost(found['tokens'], found['usd'])}")
    section("Request", [found["request"]])
    section("Messages", (f"{message.sender}: {message.text}" for message in found["messages"]))
    section("Success criteria", (f"{each.id}  {each.text}" for each in found["criteria"]))
    if team := found["staffing"]:
        section("Team", [f"{team}. {team.reason}"])
    for task in found["tasks"]:
        after = f", after {', '.join(task['after'])}" if task["after"] else ""
        section(f"{task['id']}  {task['title']} ({task['status']}{after})", (each.text for each in task["criteria"]))
    section("Gaps", found["gaps"])
    return section("Next", [found["command"]])


@goal.command()
@click.argument("id")
@common.reason_argument
def cancel(id: str, reason: str) -> None:
    """Cancel a goal and its open tasks. What has merged stays.

    \b
    Example:
      factory goal cancel g1
    """
    desk = common.open_desk()
    desk.cancel(found := desk.store.goal(ids.parse(id, "goal")), reason)
    say(f"{found.id} is cancelled.")
