"""`factory up` and `factory down`."""

import getpass
import subprocess
import sys

import click

from factory.cli import common
from factory.cli.output import say
from factory.desk import Desk
from factory.desk.service import environment, switch
from factory.desk.service.environment import TOKEN, runtimes_in_use
from factory.domain.errors import BadInput
from factory.host import systemd
from factory.runtimes import check_ready
from factory.runtimes.claude import account, program


@click.command()
@click.option("--port", type=click.IntRange(1024, 65535), help="The web UI's. By default, the last one, or a free one.")
@click.option("--no-web", is_flag=True, help="Leave out the web UI.")
@click.option("--token", is_flag=True, help="Read a token from `claude setup-token` on stdin, and use it from now on.")
def up(port: int | None, no_web: bool, token: bool) -> None:
    """Keep the factory running under systemd, through log-outs and reboots.

    Saves this shell's PATH, proxies and credentials for the runs. Repeat it after changing those, or after an upgrade.

    \b
    Examples:
      factory up
      factory up --token < token.txt
    """
    switch.require_manager()
    desk = common.open_desk()
    variables = environment.gather(desk.home, desk.config, {})
    if token or _wants_token(desk, variables):
        variables = environment.gather(desk.home, desk.config, {TOKEN: _read_token()})
    with environment.as_in_units(variables):
        for name in runtimes_in_use(desk.config):
            check_ready(desk.config.runtime_named(name))
    installation = switch.up(desk, variables, not no_web, port, say)
    budget = desk.config.budget
    say(f"The factory is up, with budgets of ${budget.task_usd:g} a task and ${budget.day_usd:g} a day.")
    say(f"  units: systemctl --user list-units '{systemd.unit(desk.home, '*')}'")
    if names := environment.credentials(variables):
        say(f"  credentials: {', '.join(names)}, in {systemd.environment_file(desk.home)}")
    if installation.port:
        say(f"  web UI: on port {installation.port}; `factory status` gives the URL with its token")
    if not switch.enable_lingering():
        say(f"It will stop when you log out, until you run `sudo loginctl enable-linger {getpass.getuser()}`.")


def _wants_token(desk: Desk, variables: dict[str, str]) -> bool:
    """A saved login can lapse at night, when nobody is there to renew it."""
    in_use = (desk.config.runtime_named(name) for name in runtimes_in_use(desk.config))
    claude = next((runtime for runtime in in_use if runtime.kind == "claude"), None)
    if not claude or variables.keys() & account.VARIABLES:
        return False
    say("For unattended work, a long-lived token is safer than a login: `claude setup-token`, `factory up --token`.")
    if not (sys.stdin.isatty() and click.confirm("Make one now?")):
        return False
    subprocess.run([*program.command(claude), "setup-token"])
    return True


def _read_token() -> str:
    token = str(click.prompt("Token", hide_input=True) if sys.stdin.isatty() else sys.stdin.read(4096)).strip()
    if len(token.split()) != 1 or not (token.isascii() and token.isprintable()):
        raise BadInput("that is not a token; give just the one that `claude setup-token` prints")
    return token


@click.command()
@click.option("--now", is_flag=True, help="Stop the runs instead. Their work is kept, and they resume later.")
def down(now: bool) -> None:
    """Remove the systemd units, and wait for the runs that are under way.

    \b
    Examples:
      factory down
      factory down --now
    """
    switch.down(common.open_desk(), now, say)
    say("systemd no longer drives this factory. `factory up` or `factory run` goes on.")
