"""The owner's decisions about one task or goal. All are logged."""

from typing import Literal

import click

from factory.cli import common
from factory.cli.output import say, status_line
from factory.desk import Desk, projects
from factory.domain import gate, ids, owner
from factory.domain.errors import Refused
from factory.domain.task import Task
from factory.reports import listings

commit_option = click.option(
    "--commit", metavar="SHA", help="The commit that you looked at. Refused if the task has moved on."
)


def _report(desk: Desk, id: str) -> str:
    """Says where it stands now, and returns the command that it still waits for, if any."""
    [(_, standing)] = listings.standings(desk.store, [desk.store.work(id)])
    say(status_line(f"{id} is {standing.status}", standing.reason))
    return standing.command


@click.command()
@common.id_argument("task", "goal")
@commit_option
@click.option("--false-alarm", is_flag=True, help="What was taken for a secret or a conflict marker is harmless.")
def approve(id: str, commit: str | None, false_alarm: bool) -> None:
    """Release a hold on a task's current commit, or on a goal. It never replaces a role's verdict.

    It takes back your own rejection of that commit; if you have also held the task, only with --commit.

    A goal that is held for the gaps that its pm found is closed as done. A project that has no check takes the one
    that the task proposes.

    Exits 4 if it is still held afterwards, for something that an approval does not settle.

    \b
    Examples:
      factory diff t1 && factory approve t1
      factory approve g1
    """
    desk = common.open_desk()
    desk.approve(desk.store.work(id), commit, false_alarm)
    if ids.kind_of(id) == "task":
        _follow_approval(desk, desk.store.task(id))
    if command := _report(desk, id):
        raise Refused(f"an approval is not enough for {id}; `{command}` moves it on")


def _follow_approval(desk: Desk, task: Task) -> None:
    """Whoever only meant to release a hold should see what else they have let through."""
    if adopted := projects.adopt_proposal(desk, task):
        setup = f", after the set-up `{adopted.setup}`" if adopted.setup else ""
        say(f"The check of {task.project} is now `{adopted.check}`{setup}.")
    for reason in gate.reasons_to_ask(task, desk.store.project(task.project).policy):
        say(f"It needed your approval because {reason}.")


@click.command()
@common.id_argument("task")
@common.reason_argument
@commit_option
def reject(id: str, reason: str, commit: str | None) -> None:
    """Send a task's commit back to its coder, with your reason and fresh rounds.

    \b
    Example:
      factory reject t1 "Leave the CI file alone"
    """
    desk, why = common.open_desk(), reason or "The owner rejected this commit."
    desk.decide(desk.store.task(id), lambda now: owner.verdict(now, "owner", False, why, commit))
    _report(desk, id)


@click.command()
@common.id_argument("task")
@click.argument("role", type=click.Choice(["reviewer", "qa", "judge"], case_sensitive=False))
@click.argument("outcome", type=click.Choice(["pass", "fail"]))
@click.argument("reason")
@commit_option
def verdict(id: str, role: Literal["reviewer", "qa", "judge"], outcome: str, reason: str, commit: str | None) -> None:
    """Stand in for a role, on the record. Your verdict replaces that role's on this commit; the check must still pass.

    \b
    Example:
      factory verdict t1 qa pass "Tried it on the real printer"
    """
    desk = common.open_desk()
    desk.decide(desk.store.task(id), lambda now: owner.verdict(now, role, outcome == "pass", reason, commit))
    _report(desk, id)


@click.command()
@common.id_argument("task", "goal")
@click.argument("text")
def answer(id: str, text: str) -> None:
    """Answer a held goal's or task's question, and let it go on.

    \b
    Example:
      factory answer g1 "JSON Lines, one record a line"
    """
    desk = common.open_desk()
    desk.decide(desk.store.work(id), lambda now: owner.answer(now, text))
    _report(desk, id)


@click.command()
@common.id_argument("task", "goal")
@click.argument("text")
def tell(id: str, text: str) -> None:
    """Say something to the agents on a task or goal: to those running now, and to all that follow.

    \b
    Example:
      factory tell t1 "Use the existing retry helper"
    """
    desk = common.open_desk()
    desk.decide(desk.store.work(id), lambda _: owner.tell(text))
    say(f"Told {id}.")


@click.command()
@common.id_argument("task", "goal")
@common.reason_argument
def hold(id: str, reason: str) -> None:
    """Hold a task or goal until `factory approve`. Its agents stop, and their work is kept.

    \b
    Example:
      factory hold t1 "after the release"
    """
    desk = common.open_desk()
    desk.decide(desk.store.work(id), lambda now: owner.hold(now, reason))
    _report(desk, id)


@click.command()
@common.id_argument("task", "goal", "run")
def stop(id: str) -> None:
    """Stop the agents on a task or goal now, or those beside a run. The work is kept, and held until `factory retry`.

    \b
    Examples:
      factory stop t1
      factory stop r12
    """
    from factory.tick import driver

    desk = common.open_desk()
    if ids.kind_of(id) == "run":
        about = desk.store.run(id).about
        if not (about.task or about.goal):
            raise Refused(f"{id} works on no one task or goal; `factory down --now`, or Ctrl-C, stops every run")
        id = about.subject
    desk.decide(desk.store.work(id), lambda now: owner.hold(now, "stopped", "stop"))
    driver.halt(desk.store, desk.world, "the owner stopped it", id)
    _report(desk, id)


@click.command()
@common.id_argument("task", "goal")
def retry(id: str) -> None:
    """Release a task or goal, and reset its rounds and its budget. A fail still stands until the code changes.

    \b
    Example:
      factory retry t1
    """
    desk = common.open_desk()
    desk.decide(desk.store.work(id), lambda now: owner.retry(now, desk.store.project(now.project).policy))
    _report(desk, id)
