"""`factory boss`, and the hooks of the Claude Code plugin that it loads."""

import json
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click

from factory.assets import ASSETS
from factory.host.home import Home


@click.command()
@click.argument("message", default="")
@click.option("--hook", type=click.Choice(["consent", "mail"]), hidden=True)
def boss(message: str, hook: str | None) -> None:
    """Talk to the factory through your own Claude Code: shape requests, get reports, answer the inbox.

    \b
    Examples:
      factory boss
      factory boss "why is t3 held?"
    """
    if hook is None:
        _converse(message)
    event = json.load(sys.stdin)
    if answer := import_module(f"{__name__}.{hook}").answer(Home.locate(), event):
        click.echo(json.dumps({"hookSpecificOutput": {"hookEventName": event["hook_event_name"], **answer}}))


def _converse(message: str) -> NoReturn:
    """This is the owner's own session, with their login and settings, and outside the sandbox."""
    from factory.domain.config import RuntimeConfig
    from factory.runtimes.claude import program

    (claude,) = program.command(RuntimeConfig())
    instructions = (ASSETS / "plugin/skills/boss/SKILL.md").read_text(encoding="utf-8").split("---\n", 2)[2]
    options = [f"--plugin-dir={ASSETS}", f"--append-system-prompt={instructions}"]
    path = os.pathsep.join([*os.get_exec_path(), str(Path(sys.executable).parent)])
    os.execve(claude, [claude, *options, "--", message or "/factory:status"], {**os.environ, "PATH": path})
