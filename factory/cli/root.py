"""The root command, and the one place where errors become a line and an exit code."""

import io
import os
import sqlite3
import sys
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

import click

from factory.cli.commands import SECTIONS
from factory.domain.errors import BadInput, FactoryError
from factory.domain.text import plain, shorten
from factory.host.interpreter import collect_rarely

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        command = getattr(import_module(f"factory.cli.{MODULES[cmd_name]}"), cmd_name)
        assert isinstance(command, click.Command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0][:40]!r}.{_suggestion(args[0])}")
        if args[0] != "guard":  # It has an answer of its own for any text.
            _require_text(args)
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        """A group would import every command, for a line of its help."""
        from click.shell_completion import CompletionItem

        names = [CompletionItem(name) for name in MODULES if name.startswith(incomplete)]
        return names + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(heading, ", ".join(section)) for heading, section in SECTIONS.items()])


def _suggestion(typed: str) -> str:
    from difflib import get_close_matches

    if typed in ("add", "list", "show", "edit", "cancel"):
        return f" Did you mean 'task {typed}'?"
    return "".join(f" Did you mean {name!r}?" for name in get_close_matches(typed, MODULES, 1))


def _require_text(args: list[str]) -> None:
    from factory.domain.task import MAX_TEXT

    "".join(args).encode()  # Refuses bytes that are not UTF-8.
    if max(map(len, args)) > MAX_TEXT:
        raise BadInput(f"an argument is over {MAX_TEXT:,} characters; shorten it")


@click.group(cls=Root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="gated-factory", prog_name="factory")
def factory() -> None:
    """Agents build, review and test what you ask for. Only the gate merges it.

    \b
    Examples:
      factory demo                      see the whole flow, with no account
      factory run "add a --json flag"   in your own repository
      factory COMMAND --help            any command, with examples
    """


def main() -> NoReturn:
    collect_rarely()
    _settle_streams()
    try:
        sys.exit(_invoke())
    except FactoryError as error:
        click.echo(f"factory: {shorten(' '.join(plain(str(error)).splitlines()), 1000)}", err=True)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)


def _settle_streams() -> None:
    """A stream that the caller has closed counts as empty, and a character that the locale lacks is printed as `?`."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r+"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def _invoke() -> int:
    try:
        return int(factory.main(prog_name="factory", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        hint = f" See `{context.command_path} --help`." if context else ""
        message = " ".join(error.format_message().split())
        raise BadInput(message + ("" if message.endswith((".", "?", "?)")) else ".") + hint) from None
    except sqlite3.Error as error:
        from factory.host.home import Home
        from factory.store.format import explain

        raise explain(error, Home.locate().database) from error
    except UnicodeError:
        raise BadInput("an argument or a file is not UTF-8 text; save or type it as UTF-8") from None
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
        raise FactoryError(f"{where}{error.strerror or error}; check its permissions and the free space") from error
