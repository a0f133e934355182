"""`factory config`. The editing libraries are imported by the commands that use them."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from factory.cli import common, completion
from factory.cli.output import print_json
from factory.config import load, loading
from factory.domain.errors import BadInput
from factory.host.home import Home

key_argument = click.argument("key", shell_complete=completion.settings)


@click.group()
def config() -> None:
    """Read and change the settings in config.toml.

    \b
    Examples:
      factory config set budget.day_usd 20
      factory config set projects.shop.check "make test"
      factory config get max_agents
    """


@config.command()
@common.json_option
def show(as_json: bool) -> None:
    """Print every setting in force, defaults included.

    \b
    Example:
      factory config show --json | jq .budget
    """
    from factory.config import keys

    settings = keys.plain(load(Home.locate()))
    if as_json:
        print_json(settings)
    else:
        click.echo(_as_text(settings))


@config.command()
@key_argument
def get(key: str) -> None:
    """Print one setting or table, or nothing if it has no value.

    \b
    Example:
      factory config get projects.shop.check
    """
    from factory.config import keys

    value = keys.lookup(load(Home.locate()), keys.split(key))
    if value is not None:
        click.echo(_as_text(value))


@config.command("set", context_settings={"ignore_unknown_options": True})
@key_argument
@click.argument("value")
def set_(key: str, value: str) -> None:
    """Change one setting. Write a list or a table as in TOML.

    \b
    Examples:
      factory config set max_agents 2
      factory config set projects.shop.allow_hosts '["example.com"]'
    """
    from factory.config.edit import set_value

    set_value(Home.locate(), key, value)


@config.command("unset")
@key_argument
def unset_(key: str) -> None:
    """Return one setting to its default.

    \b
    Example:
      factory config unset max_agents
    """
    from factory.config.edit import unset

    unset(Home.locate(), key)


@config.command()
def edit() -> None:
    """Open the settings in your editor. They take effect when it closes, if they are valid.

    \b
    Example:
      EDITOR=nano factory config edit
    """
    from factory.config.edit import create, replace

    if not (sys.stdin.isatty() or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise BadInput("there is no terminal for an editor; set EDITOR, or use `factory config set KEY VALUE`")
    home = Home.locate()
    create(home)
    before = loading.read(home.config)
    # On a copy, so that a running factory never reads a half-made change.
    with tempfile.NamedTemporaryFile(
        "w", encoding="utf-8", dir=home.root, prefix="config-draft-", suffix=".toml", delete=False
    ) as file:
        file.write(before)
    draft = Path(file.name)
    try:
        click.edit(filename=file.name)
        replace(home, before, loading.read(draft))
    except (BadInput, click.ClickException) as error:
        if not draft.exists() or draft.read_bytes() == before.encode():
            draft.unlink(missing_ok=True)
            raise BadInput(str(error)) from None
        raise BadInput(f"{error} (nothing was changed; your version is in {draft})") from None
    draft.unlink(missing_ok=True)


@config.command()
def path() -> None:
    """Print where config.toml is.

    \b
    Example:
      cp "$(factory config path)" backup.toml
    """
    click.echo(Home.locate().config)


def _as_text(value: Any) -> str:
    import tomlkit

    if isinstance(value, dict):
        return tomlkit.dumps(_without_blanks(value)).strip()
    return value if isinstance(value, str) else tomlkit.item(value).as_string()


def _without_blanks(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null, and an empty table says nothing."""
    return {
        name: _without_blanks(value) if isinstance(value, dict) else value
        for name, value in table.items()
        if value not in (None, {})
    }
