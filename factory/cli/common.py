"""What the commands share: opening the factory, and a few options."""

from collections.abc import Callable
from functools import wraps
from itertools import islice
from typing import TYPE_CHECKING

import click

from factory.domain import ids
from factory.domain.goal import Goal
from factory.domain.task import Task
from factory.host.home import Home
from factory.store import Store

if TYPE_CHECKING:
    from factory.desk import Desk

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
project_option = click.option("--project", metavar="NAME", help="By default, the project that this folder is in.")
project_filter = click.option("--project", metavar="NAME", help="Only this project's.")
org_option = click.option("--org", metavar="NAME", help="The org in config.toml whose runtimes and models do the work.")
limit_option = click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    default=100,
    metavar="N",
    callback=lambda _context, _option, value: value or -1,
    help="The newest N; 0 for all.  [default: 100]",
)
accept_option = click.option("--accept", multiple=True, metavar="CRITERION...", help="Acceptance criteria.")
proof_option = click.option("--proof", multiple=True, metavar="COMMAND...", help="Shell commands that must pass.")


class TakesLists(click.Command):
    """Once the command's own argument has been given, `--after t1 t2` is `--after t1 --after t2`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = (each for each in self.params if isinstance(each, click.Option) and not each.is_flag)
        repeats = {name: option.multiple for option in options for name in option.opts}
        spread, words, open_list, has_argument = [], iter(args), None, False
        for word in words:
            if word == "--":
                spread += [word, *words]
            elif word.startswith("-"):
                spread += [word, *islice(words, 1 if word in repeats else 0)]
                name = word.partition("=")[0]
                open_list = name if has_argument and repeats.get(name) else None
            else:
                spread += [open_list, word] if open_list else [word]
                has_argument = True
        return super().parse_args(ctx, spread)


def reason_argument(command: Callable[..., None]) -> Callable[..., None]:
    """A last argument REASON, which may also be spelled `--reason`."""

    @click.argument("reason", default="")
    @click.option("--reason", "named", metavar="TEXT", help="The same as REASON.")
    @wraps(command)
    def either(reason: str, named: str | None, **rest: object) -> None:
        if reason and named:
            raise click.UsageError("Give REASON or --reason, not both.")
        command(reason=named or reason, **rest)

    return either


def open_store() -> Store:
    return Store.open(Home.locate().database)


def open_desk() -> "Desk":
    from factory.desk import Desk

    return Desk(Home.locate())


def find_task(store: Store, id: str) -> Task:
    return store.task(ids.parse(id, "task"))


def find_work(store: Store, id: str) -> Task | Goal:
    return store.work(ids.parse(id, "task", "goal"))


def known_project(store: Store, name: str | None) -> str | None:
    """A filter's project, which may be one that only the log remembers."""
    if name is None or store.value("select 1 from projects where id = ?", name):
        return name
    from factory.desk import projects

    return projects.named(open_desk().config, name)
