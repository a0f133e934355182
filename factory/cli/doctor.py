"""`factory doctor`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from factory.cli import common
from factory.cli.output import print_json
from factory.demo import model
from factory.desk.doctor import examine
from factory.domain.text import plain
from factory.host.home import Home

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


@click.command()
@click.option("--probe", is_flag=True, help="Also make one tiny real call to each runtime, which is paid for.")
@common.json_option
def doctor(probe: bool, as_json: bool) -> None:
    """Examine git, the sandbox, the disk, the units, the runtimes and the projects, and print each fix.

    Exits 1 if anything failed. Without --probe, no real model is called.

    \b
    Examples:
      factory doctor
      factory doctor --probe --json
    """
    found = []
    for each in examine(Home.locate(), _stand_in, probe):
        found.append(each)
        if not as_json:
            detail = plain(f"{each.name}: {each.detail}").replace("\n", "\n" + " " * 9)
            click.echo(f"{click.style(each.state.ljust(7), fg=COLOURS[each.state])}  {detail}")
    if as_json:
        print_json(found)
    raise click.exceptions.Exit(int(any(each.state == "failed" for each in found)))


@contextmanager
def _stand_in(command: str, result: dict[str, Any]) -> Iterator[str]:
    """It asks once, however often a CLI that was denied is prompted again."""
    attempts = iter([model.bash(command)])
    with model.ScriptedModel(lambda _: next(attempts, model.result(**result))) as served:
        yield served.url
