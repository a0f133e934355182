"""`factory lesson`."""

import click

from factory.cli import common
from factory.cli.output import print_json, say
from factory.desk import Desk, lessons, projects


@click.group()
def lesson() -> None:
    """Read and edit the short notes that every agent on a project is given."""


@lesson.command("list")
@common.project_option
@common.json_option
def list_(project: str | None, as_json: bool) -> None:
    """List a project's lessons, oldest first.

    \b
    Example:
      factory lesson list --project shop
    """
    _show(*_open(project), as_json)


@lesson.command()
@click.argument("text")
@common.project_option
def add(text: str, project: str | None) -> None:
    """Add a lesson.

    \b
    Example:
      factory lesson add "Money is held in cents, as integers."
    """
    desk, project = _open(project)
    lessons.add(desk, project, text)
    _show(desk, project)


@lesson.command()
@click.argument("number", type=int)
@click.argument("text")
@common.project_option
def edit(number: int, text: str, project: str | None) -> None:
    """Reword a lesson.

    \b
    Example:
      factory lesson edit 2 "Run one test file with: make test FILE=path"
    """
    desk, project = _open(project)
    lessons.edit(desk, project, number, text)
    _show(desk, project)


@lesson.command()
@click.argument("number", type=int)
@common.project_option
def remove(number: int, project: str | None) -> None:
    """Remove a lesson. Those after it move up.

    \b
    Example:
      factory lesson remove 2
    """
    desk, project = _open(project)
    lessons.remove(desk, project, number)
    _show(desk, project)


def _open(project: str | None) -> tuple[Desk, str]:
    desk = common.open_desk()
    return desk, projects.choose(desk.config, project)


def _show(desk: Desk, project: str, as_json: bool = False) -> None:
    learnt = desk.store.project(project)
    rows = [
        {"number": number, "by": "owner" if text in learnt.pinned else "coder", "text": text}
        for number, text in enumerate(learnt.lessons, 1)
    ]
    if as_json:
        print_json(rows)
    else:
        say("\n".join("{number:>2}  {by}  {text}".format_map(row) for row in rows) or f"{project} has no lessons.")
