"""`factory clean`."""

from contextlib import closing

import click

from factory.cli import common
from factory.cli.output import print_json, say
from factory.desk import Desk
from factory.domain import facts
from factory.domain.errors import FactoryError
from factory.domain.run import Order
from factory.domain.work import About
from factory.host import processes
from factory.runs import cleaner
from factory.runs.perform import perform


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
    if not dry_run and (holders or has_failed):
        _remove(desk, holders)
    if as_json:
        return print_json({"workspaces": holders, "runs": [folder.name for folder in folders]})
    doomed = [f"the workspace of {holder}" for holder in holders]
    doomed += [f"the files of {len(folders)} finished runs, {folders[0].name} to {folders[-1].name}"] if folders else []
    return say(
        "\n".join(f"{'Would remove' if dry_run else 'Removed'} {each}." for each in doomed) or "Nothing to clean."
    )


def _remove(desk: Desk, holders: list[str]) -> None:
    """As a run like any other, so that the saved refs have a name and an earlier failure is cleared."""
    with desk.writing() as store:
        id = store.next_id("run")
        order = Order("cleaner", batch=tuple(holders))
        store.append(About(run=id), facts.RunStarted(order), facts.Claimed(processes.current()))
    perform(store, desk.home, store.run(id))
    if (run := store.run(id)).outcome != "done":
        raise FactoryError(run.detail)
