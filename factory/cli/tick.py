"""`factory tick`."""

import click

from factory.host.home import Home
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
    world = LocalWorld(home)
    planned = tick_once(Store.open(home.database), world)
    if planned.deadline is not None and home.is_up:
        from factory.host import systemd

        if systemd.has_manager():
            systemd.set_alarm(home, planned.deadline)
