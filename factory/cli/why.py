"""`factory why` and `factory diff`."""

import click

from factory.cli import common
from factory.cli.output import headline, print_json, say, section
from factory.domain import ids
from factory.domain.errors import Refused
from factory.host.home import Home
from factory.reports import details
from factory.reports.listings import Json

MAX_DIFF = 50 << 20


@click.command()
@common.id_argument("task", "goal")
@common.json_option
@click.pass_context
def why(context: click.Context, id: str, as_json: bool) -> None:
    """Each of the gate's conditions for a task, with its evidence, and the next step.

    For a goal, it is `factory goal show`.

    \b
    Example:
      factory why t1
    """
    if ids.kind_of(id) == "goal":
        from factory.cli.goal import show

        context.invoke(show, id=id, as_json=as_json)
    elif as_json:
        print_json(details.why(common.open_current_store(), id))
    else:
        _explain(details.why(common.open_current_store(), id))


def _explain(found: Json) -> None:
    headline(found)
    conditions = (f"[{'x' if each.met else ' '}] {each.name:11}  {each.evidence}" for each in found["conditions"])
    section("The gate", conditions)
    section("Worth a look", found["cautions"])
    section("Hosts that the sandbox refused (see the project's allow_hosts)", found["refused_hosts"])
    idle = "" if found["status"] in ("merged", "cancelled") else "the next tick, under `factory run` or `factory up`"
    running = f"wait for {', '.join(found['running'])}" if found["running"] else ""
    section("Next", [found["command"] or running or idle])


@click.command()
@common.id_argument("task")
@click.option("--stat", is_flag=True, help="Only the files and their counts.")
def diff(id: str, stat: bool) -> None:
    """Show a task's change against the base.

    \b
    Example:
      factory diff t1 | less
    """
    from factory.git.clone import Clone

    task = common.open_store().task(id)
    if not (change := task.change):
        raise Refused(f"{task.id} has no commit yet; `factory why {task.id}` shows where it stands")
    clone = Clone(Home.locate().clone(task.project))
    say(f"commit {change.commit}\n")
    if stat:
        say(clone.diffstat(change.fork, change.commit))
    else:
        say(clone.diff(change.fork, change.commit, MAX_DIFF).removesuffix("\n"))
