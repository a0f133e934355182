"""`factory init` and `factory project`."""

import sys
from pathlib import Path

import click
from msgspec.structs import replace

from factory.cli import common, completion
from factory.cli.output import print_json, say, section, table
from factory.desk import Desk, projects
from factory.domain.config import ProjectConfig
from factory.domain.errors import FactoryError, Refused

check_option = click.option(
    "--check", metavar="COMMAND", help="The command that must pass. By default, a proposed one."
)
setup_option = click.option("--setup", metavar="COMMAND", help="The command that installs what the check needs.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Accept the proposed commands without asking.")


@click.command()
@check_option
@setup_option
@yes_option
def init(check: str | None, setup: str | None, yes: bool) -> None:
    """Create the factory's home, and register the repository that this folder is in.

    `factory run` does this by itself. It is safe to repeat; --check and --setup then replace the project's own.

    \b
    Examples:
      factory init
      factory init --check "make test"
    """
    from factory.config import edit

    desk = common.open_desk()
    edit.create(desk.home)
    desk.adopt_config()
    here = Path.cwd()
    if not projects.top_of(here):
        say(f"The factory's home is {desk.home.root}. Add a repository with `factory project add PATH`.")
    elif name := projects.of_folder(desk.config, here):
        say(f"This repository is already the project {name}. Its settings are in {desk.home.config}.")
        if check or setup:
            projects.set_commands(desk, name, setup, check)
            _try_out(desk, name)
    else:
        enrol(desk, ProjectConfig(".", check=check, setup=setup), None, yes)


@click.group()
def project() -> None:
    """Add, list, try and remove projects."""


@project.command()
@click.argument("repo", type=click.Path(readable=False), callback=common.not_blank)
@click.option("--name", help="By default, the repository's folder's.")
@click.option("--base", metavar="BRANCH", help="The branch to land on. By default, the repository's own.")
@check_option
@setup_option
@yes_option
def add(repo: str, name: str | None, base: str | None, check: str | None, setup: str | None, yes: bool) -> None:
    """Register a repository, by path or git URL, and try its check once in the sandbox.

    \b
    Examples:
      factory project add ~/code/shop
      factory project add git@example.com:team/api.git --setup "npm ci" --check "npm test"
    """
    enrol(common.open_desk(), ProjectConfig(repo, base, check, setup), name, yes)


def enrol(desk: Desk, given: ProjectConfig, name: str | None, yes: bool) -> str:
    """Register a repository with the commands that were given, or else proposed, and try them."""
    name, settings, base = projects.draft(desk, given.repo, name, given.base)
    if given.check:  # The proposed set-up was for the proposed check.
        settings = replace(settings, check=given.check, setup=given.setup)
    elif given.setup:
        settings = replace(settings, setup=given.setup)
    say(f"Project {name}: changes will land on {base} in {settings.repo}", err=True)
    if not (yes or given.check) and sys.stdin.isatty():
        say("Nothing lands unless the check passes. Press Enter to accept a command, or type another.", err=True)
        settings = replace(settings, setup=_confirm("set-up", settings.setup), check=_confirm("check", settings.check))
    else:
        for label, command in (("set-up", settings.setup), ("check", settings.check)):
            say(f"  {label}: {command or 'none'}", err=True)
    projects.register(desk, name, settings)
    if settings.check:
        _try_out(desk, name)
    else:
        say("It has no tests that I can find. Its first task will propose a check, for you to approve.", err=True)
    return name


def _confirm(label: str, proposed: str | None) -> str | None:
    return str(click.prompt(f"  {label}", proposed or "", err=True)).strip() or None


def _try_out(desk: Desk, name: str) -> None:
    from factory.desk.readiness import require_launcher

    if not desk.config.projects[name].check:
        raise Refused(f"{name} has no check; `factory config set projects.{name}.check COMMAND` gives it one")
    require_launcher(desk.config)
    say("Trying that on the base, before any money is spent...", err=True)
    run = projects.try_out(desk, name)
    if run.outcome == "passed":
        say(f"The {run.steps[-1].summary}.", err=True)
        return
    if run.outcome != "failed":
        raise FactoryError(f"{name} is registered, but its check could not be run: {run.detail}")
    failed = next(step for step in run.steps if not step.passed)
    section(f"The end of its output (all of it: factory watch {run.id})", [failed.tail])
    hosts = f"; the sandbox refused {', '.join(run.refused_hosts)} (see allow_hosts)" if run.refused_hosts else ""
    key = f"projects.{name}.{failed.kind}"
    raise Refused(
        f"{name} is registered, but on its base the {failed.summary}{hosts}. Mend it with `factory config set {key} "
        f"COMMAND` and `factory project try {name}`; or, if the base really is red, ask for it to be repaired."
    )


@project.command("try")
@click.argument("name", required=False, shell_complete=completion.projects)
def try_(name: str | None) -> None:
    """Run a project's set-up and check on its base, in the sandbox. No model is called.

    \b
    Example:
      factory project try shop
    """
    desk = common.open_desk()
    desk.adopt_config()
    _try_out(desk, projects.choose(desk.config, name))


@project.command("list")
@common.json_option
def list_(as_json: bool) -> None:
    """List projects.

    \b
    Example:
      factory project list --json
    """
    desk, found = common.open_desk(), []
    for name, settings in desk.config.projects.items():
        state = desk.store.project(name)
        base = state.base.name if state.base else settings.base
        trouble = state.unreachable.reason if state.unreachable else None
        found.append({"name": name, "repo": settings.repo, "base": base, "check": settings.check, "trouble": trouble})
    if as_json:
        print_json(found)
        return
    rows = ((each["name"], each["base"], each["repo"], each["trouble"] or each["check"] or "none") for each in found)
    table(("NAME", "BASE", "REPO", "CHECK"), rows, "No projects. Run `factory init` in a repository.")


@project.command()
@click.argument("name", shell_complete=completion.projects)
def remove(name: str) -> None:
    """Forget a project. Its repository is untouched, and its history stays in the log.

    \b
    Example:
      factory project remove shop
    """
    projects.remove(common.open_desk(), name)
    say(f"{name} is removed.")
