"""`factory backup` and `factory restore`."""

import time
from pathlib import Path

import click

from factory.cli import common
from factory.cli.output import say
from factory.desk import backup as backups
from factory.desk import restore as restoring
from factory.domain.errors import BadInput
from factory.host.home import Home


@click.command()
@click.argument("path", required=False, type=click.Path(), callback=common.not_blank)
def backup(path: str | None) -> None:
    """Save the log, config.toml and the tasks' commits to one file, and print its name. The factory may be running.

    PATH is a new file, or a folder to put one in; by default, backups/ in the factory's home.

    \b
    Examples:
      factory backup /mnt/other-disk/
      factory backup before-upgrade.tar.gz
    """
    home = Home.locate()
    file = _destination(home, path)
    events = backups.backup(home, file)
    say(str(file))
    say(f"It holds {events:,} events. Keep it private: config.toml may have credentials.", err=True)


def _destination(home: Home, given: str | None) -> Path:
    path = Path(given or home.root / "backups").absolute()
    if given is None and home.root.exists():
        path.mkdir(exist_ok=True)
    if path.is_dir():
        return path / time.strftime("factory-%Y%m%d-%H%M%S.tar.gz")
    if given and given.endswith("/"):
        raise BadInput(f"there is no folder {path}; make it, or mount its disk")
    return path


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def restore(file: Path) -> None:
    """Put a backup in place of the log, and reconcile it with what has landed since. What it replaces is kept.

    \b
    Example:
      factory down; factory restore factory-20270102-030405.tar.gz
    """
    done = restoring.restore(Home.locate(), file)
    say(f"Restored {done.events:,} events. What was replaced is in {done.kept}.")
    if done.landed:
        say(f"Landed since the backup: {', '.join(done.landed)}.")
    if done.frozen:
        say("Landings are frozen, as your later decisions are missing. See `factory status`; then `factory unfreeze`.")
