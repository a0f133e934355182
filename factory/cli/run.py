"""`factory run` and `factory ask`."""

from pathlib import Path

import click

from factory.cli import common
from factory.cli.output import print_id
from factory.desk import Desk, projects
from factory.domain.config import ProjectConfig
from factory.domain.errors import BadInput
from factory.domain.task import MAX_TEXT
from factory.domain.text import plain

request_argument = click.argument("request", required=False)
file_option = click.option(
    "--file",
    type=click.Path(dir_okay=False, exists=True, allow_dash=True),
    help="Read the request from a file, or - for stdin.",
)
review_option = click.option("--review-plan", is_flag=True, help="Wait for `factory approve` before any coding.")


@click.command()
@request_argument
@file_option
@common.project_option
@common.org_option
@review_option
@click.option("--forever", is_flag=True, help="Stay, and pick up new work as it comes. For machines without systemd.")
@click.option("--yes", "-y", is_flag=True, help="In a new repository, accept the proposed check without asking.")
def run(
    request: str | None,
    file: str | None,
    project: str | None,
    org: str | None,
    review_plan: bool,
    forever: bool,
    yes: bool,
) -> None:
    """Work in the foreground until nothing can move, after filing REQUEST if there is one.

    Exits 0, or 4 if something waits for you. Ctrl-C stops the agents and keeps their work; `factory run` picks it up.

    \b
    Examples:
      factory run "add a --json flag"
      factory run --file request.md --review-plan
      factory run
    """
    from factory.cli.live import work
    from factory.desk import readiness

    desk = common.open_desk()
    if (text := _text(request, file)) is not None:
        readiness.require_launcher(desk.config)
        readiness.require_runtimes(desk.config, project or projects.of_folder(desk.config, Path.cwd()) or "", org)
        project = _project(desk, project, yes)
    elif project or org or review_plan:
        raise click.UsageError("--project, --org and --review-plan are about a request, and there is none.")
    since = desk.store.head().seq
    if text is not None and project:
        desk.ask(project, text, org, review_plan)
    readiness.retry_logins(desk)
    raise click.exceptions.Exit(work(desk, since, forever))


@click.command()
@request_argument
@file_option
@common.project_option
@common.org_option
@review_option
@common.json_option
def ask(
    request: str | None, file: str | None, project: str | None, org: str | None, review_plan: bool, as_json: bool
) -> None:
    """File a request, for `factory run` or `factory up` to work on.

    \b
    Examples:
      factory ask "add a --json flag"
      gh issue view 12 | factory ask -
    """
    if (text := _text(request, file)) is None:
        raise click.UsageError("Give the request, or --file.")
    desk = common.open_desk()
    id = desk.ask(_project(desk, project, yes=False), text, org, review_plan)
    print_id(id, as_json)


def _text(request: str | None, file: str | None) -> str | None:
    from factory.domain.owner import words

    if request is not None and file is not None:
        raise click.UsageError("Give the request or --file, not both.")
    if file is not None or request == "-":
        with click.open_file(file or "-", encoding="utf-8-sig") as stream:
            request = stream.read(MAX_TEXT + 1)
        if "\0" in request:
            raise BadInput(f"{file or 'the input'} is not UTF-8 text; save it as UTF-8")
    if request is None:
        return None
    whole = words(request, "request")  # Measured first: without its control codes, a file that was cut might fit.
    return words(plain(whole), "request")


def _project(desk: Desk, name: str | None, yes: bool) -> str:
    """A repository that the factory has not seen is registered on the way."""
    here = Path.cwd()
    is_unknown = name is None and not projects.of_folder(desk.config, here)
    if is_unknown and (projects.top_of(here) or not desk.config.projects):
        from factory.cli.project import enrol

        return enrol(desk, ProjectConfig("."), None, yes)
    return projects.choose(desk.config, name)
