"""`factory clean`."""

from contextlib import closing
from pathlib import Path

import click

from factory.cli import common
from factory.cli.output import print_json, say
from factory.domain.errors import FactoryError
from factory.domain.run import Order
from factory.runs import cleaner


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option(
    "--keep-days", type=click.FloatRange(0), metavar="DAYS", help="In place of limits.keep_days; 0 keeps none."
)
@common.json_option
def clean(dry_run: bool, keep_days: float | None, as_json: bool) -> None:
    """Remove the workspaces and old transcripts of finished work, as the factory does whenever a task ends.

    Whatever a workspace holds is first saved under refs/factory/saved/ in the project's clone.

    \b
    Examples:
      factory clean --dry-run
      factory clean --keep-days 0
    """
    desk = common.open_desk()
    home, days = desk.home, desk.config.limits.keep_days if keep_days is None else keep_days
    with closing(cleaner.open_without_room(home)) as store:
        holders, folders = cleaner.abandoned(store, desk.world), cleaner.expired(store, home, days)
        has_failed = "cleaner" in store.controls().failed_chores
        if not dry_run:
            cleaner.expire(store, home, days)
    if not dry_run and (holders or has_failed):  # A run that ends well also clears an earlier failure.
        run = desk.perform(Order("cleaner", batch=tuple(holders)))
        if run.outcome != "done":
            raise FactoryError(run.detail)
    if as_json:
        print_json({"workspaces": holders, "runs": [folder.name for folder in folders]})
    else:
        _report("Would remove" if dry_run else "Removed", holders, folders)


def _report(verb: str, holders: list[str], folders: list[Path]) -> None:
    for holder in holders:
        say(f"{verb} the workspace of {holder}.")
    if folders:
        say(f"{verb} the files of {len(folders)} finished runs, {folders[0].name} to {folders[-1].name}.")
    if not (holders or folders):
        say("Nothing to clean.")
