"""`factory export`."""

from pathlib import Path

import click

from factory.cli import common
from factory.cli.output import say
from factory.config.meaning import is_url
from factory.domain.config import Export
from factory.runs import export as exporting


@click.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False), callback=common.not_blank)
@click.option("--branch", is_flag=True, help="Commit to the branch `state` of a repository in the factory's home.")
@click.option("--push", metavar="REPO", help="Also push that branch to this git URL or path.")
def export(folder: str | None, branch: bool, push: str | None) -> None:
    """Write the goals and tasks as markdown, and the log as JSON Lines, with credentials blanked.

    With no argument it follows [export] in config.toml, which also has the tick keep the export current.

    \b
    Examples:
      factory export ~/factory-state
      factory export --push git@example.com:me/factory-state.git
      factory config set export.folder ~/factory-state
    """
    desk = common.open_desk()
    if push and not is_url(push):
        push = str(Path(push).absolute())
    given = Export(folder and str(Path(folder).resolve()), branch, push)
    settings = desk.config.export if given == Export() else given
    if not (settings.folder or settings.branch or settings.push):
        raise click.UsageError("Name a folder, or give --branch or --push.")
    exporting.export(desk.store, desk.world, settings)
    if settings.folder:
        say(f"Exported to {settings.folder}.")
    if settings.branch or settings.push:
        pushed = ", and pushed it" if settings.push else ""
        say(f"Exported to the branch {exporting.BRANCH} of {exporting.repository(desk.home)}{pushed}.")
