"""`factory guard`: ask the guard what it would answer."""

from pathlib import Path, PurePath

import click

from factory.domain.errors import NotPermitted


@click.group()
def guard() -> None:
    """Ask what a role may do."""


@guard.command()
@click.option("--role", required=True, metavar="ROLE", help="boss, director, lead, coder, reviewer, qa, judge or pm.")
@click.option("--json", "as_json", is_flag=True, help="Print {allowed, reason} as JSON.")
@click.argument("command", nargs=-1, required=True)
def check(role: str, as_json: bool, command: tuple[str, ...]) -> None:
    """Judge a shell command as if ROLE ran it in its checkout. Nothing is run.

    Exits 0 if the command is allowed and 3 if it is denied.

    \b
    Examples:
      factory guard check --role coder -- 'git commit -m "Explain git push"'
      factory guard check --role reviewer --json -- 'sed -i s/a/b/ app.py'
    """
    import shlex
    from tempfile import TemporaryDirectory

    import msgspec

    from factory.guard.policy import Scope, ToolCall, decide
    from factory.guard.roles import load_role

    script = command[0] if len(command) == 1 else shlex.join(command)
    checkout, home, tmp = PurePath("/workspace/checkout"), PurePath("/workspace/home"), PurePath("/tmp")
    with TemporaryDirectory() as empty:  # so that the answer does not depend on this machine's files
        scope = Scope(load_role(role.lower()), checkout, home, tmp, dict.fromkeys((checkout.parent, tmp), Path(empty)))
        decision = decide(scope, ToolCall("Bash", {"command": script}))
    word = "allowed" if decision.allowed else "denied"
    click.echo(msgspec.json.encode(decision) if as_json else f"{word}: {decision.reason}")
    if not decision.allowed:
        raise click.exceptions.Exit(NotPermitted.exit_code)
