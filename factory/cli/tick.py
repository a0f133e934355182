"""`factory tick`."""

import click

from factory.host.home import Home
from factory.runs import distress
from factory.runs.local import LocalWorld
from factory.store import Store
from factory.tick.driver import tick_once


@click.command()
def tick() -> None:
    """One tick: reap, plan, start what is due, and return without waiting for it.

    \b
    Example:
      factory tick && factory status
    """
    home = Home.locate()
    if home.is_up:
        _tick_unattended(home)
    else:
        tick_once(Store.open(home.database), LocalWorld(home))


def _tick_unattended(home: Home) -> None:
    """Under systemd nobody reads an error, and nothing waits for the plan's next deadline."""
    try:
        world = LocalWorld(home)
        planned = tick_once(Store.open(home.database), world)
    except Exception:
        distress.signal(home)
        raise
    distress.all_is_well(home, world.config.notify)
    if planned.deadline is not None:
        from factory.host import systemd

        if systemd.has_manager():
            systemd.set_alarm(home, planned.deadline)
