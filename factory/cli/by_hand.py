"""`factory submit` and `factory revert`."""

import click

from factory.cli import common
from factory.cli.output import print_json, say
from factory.desk import Desk, by_hand, projects
from factory.domain.task import Brief


@click.command(cls=common.TakesLists)
@click.argument("branch")
@common.project_option
@click.option("--title", default="", help="By default, the subject of its last commit.")
@click.option("--spec", default="", help="What it is meant to do, for the reviewers.")
@common.accept_option
@common.proof_option
@common.json_option
def submit(
    branch: str,
    project: str | None,
    title: str,
    spec: str,
    accept: tuple[str, ...],
    proof: tuple[str, ...],
    as_json: bool,
) -> None:
    """Put a branch of your own through the gate. A coder mends any findings, on the factory's copy of it.

    \b
    Examples:
      factory submit fix-rounding
      factory submit fix-rounding --accept "Totals round half to even" --proof "pytest -k rounding"
    """
    desk = common.open_desk()
    id = by_hand.submit(desk, projects.choose(desk.config, project), branch, Brief(title, spec, accept, proof))
    _report(desk, id, as_json)


@click.command()
@common.id_argument("task")
@common.reason_argument
@common.json_option
def revert(id: str, reason: str, as_json: bool) -> None:
    """Undo a merged task, with a new task that goes through the gate.

    \b
    Example:
      factory revert t1 "It broke the export"
    """
    desk = common.open_desk()
    _report(desk, by_hand.revert(desk, desk.store.task(id), reason), as_json)


def _report(desk: Desk, id: str, as_json: bool) -> None:
    if as_json:
        print_json({"id": id})
        return
    say(f"{id}  {desk.store.task(id).brief.title}")
    if not desk.home.is_up:
        say("`factory run` takes it through the gate.")
