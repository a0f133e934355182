"""What the commands share: opening the factory, and common arguments and options."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, wraps
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import click

from factory.cli import completion
from factory.domain import ids
from factory.domain.errors import FactoryError
from factory.host.home import Home
from factory.store import Store, policies

if TYPE_CHECKING:
    from factory.desk import Desk

Command = TypeVar("Command", bound=Callable[..., Any])

ALL = -1
"""To SQLite, no limit."""


class Count(click.Option):
    """A number of rows. Its help leaves out the range, which only keeps it within what SQLite takes."""

    def __init__(self, names: Sequence[str], **settings: Any) -> None:
        super().__init__(names, type=click.IntRange(0, 10**9), metavar="N", **settings)

    def get_help_extra(self, ctx: click.Context) -> "click.types.OptionHelpExtra":
        extra = super().get_help_extra(ctx)
        del extra["range"]
        return extra


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
json_lines_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
project_option = click.option(
    "--project",
    metavar="NAME",
    shell_complete=completion.projects,
    help="By default, the project that this folder is in.",
)
project_filter = click.option(
    "--project", metavar="NAME", shell_complete=completion.projects, help="Only this project's."
)
org_option = click.option("--org", metavar="NAME", help="The org in config.toml whose runtimes and models do the work.")
limit_option = click.option(
    "--limit",
    cls=Count,
    default=100,
    show_default=True,
    callback=lambda _context, _option, value: value or ALL,
    help="The newest N; 0 for all.",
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


def id_argument(*kinds: ids.Kind, required: bool = True) -> Callable[[Command], Command]:
    """An argument ID of one of these kinds. The command gets it in its full form."""

    def parse(_context: click.Context, _parameter: click.Parameter, typed: str | None) -> str | None:
        return None if typed is None else ids.parse(typed, *kinds)

    return click.argument("id", required=required, callback=parse, shell_complete=partial(completion.ids, kinds))


def not_blank(_context: click.Context, _parameter: click.Parameter, path: str | None) -> str | None:
    """A path from an unset shell variable would otherwise mean this folder."""
    if path == "":
        raise click.BadParameter("it is empty; for this folder, write a dot")
    return path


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


def open_current_store() -> Store:
    """For showing where tasks stand, which also follows from config.toml: the owner may just have edited that."""
    home, store = Home.locate(), open_store()
    with suppress(FactoryError, OSError, sqlite3.OperationalError):  # A slip in it, or a full disk, hides nothing.
        if policies.may_be_stale(store, home.config.stat().st_ctime):
            from factory.runs.local import LocalWorld

            policies.adopt_policies(store, LocalWorld(home))
    return store


def open_desk() -> "Desk":
    from factory.desk import Desk

    return Desk(Home.locate())


def known_project(store: Store, name: str | None) -> str | None:
    """A filter's project, which may be one that only the log remembers."""
    if name is None or store.value("select 1 from projects where id = ?", name):
        return name
    from factory.desk import projects

    return projects.named(open_desk().config, name)
