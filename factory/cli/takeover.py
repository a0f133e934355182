"""`factory takeover`."""

import click

from factory.cli import common
from factory.cli.output import say
from factory.desk import takeover as by_hand


@click.command()
@common.id_argument("task")
@click.option("--done", is_flag=True, help="Hand your commits to the gate: the check, the reviews and the judge.")
def takeover(id: str, done: bool) -> None:
    """Stop a task's agents, save their work, and print its checkout for you to work in.

    Git is safe to run there. The files are still an agent's, and you are outside the sandbox: read before you run.

    \b
    Examples:
      cd "$(factory takeover t1)"
      git commit -am "Handle an empty basket" && factory takeover t1 --done
    """
    desk = common.open_desk()
    task = desk.store.task(id)
    if not done:
        say(str(by_hand.begin(desk, task)))
        say(f"{task.id} is yours. Commit there; then `factory takeover {task.id} --done`.", err=True)
    elif by_hand.finish(desk, task):
        say(f"{task.id} goes to the gate with your commit.")
    else:
        say(f"{task.id} has no new commit, and goes on from where it was.")
