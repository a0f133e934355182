"""What the commands share: opening the factory, and a few options."""

from typing import TYPE_CHECKING

import click

from factory.domain import ids
from factory.domain.goal import Goal
from factory.domain.task import Task
from factory.host.home import Home
from factory.store import Store

if TYPE_CHECKING:
    from factory.desk import Desk

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
project_option = click.option("--project", metavar="NAME", help="By default, the project that this folder is in.")
project_filter = click.option("--project", metavar="NAME", help="Only this project's.")
org_option = click.option("--org", metavar="NAME", help="The org in config.toml whose runtimes and models do the work.")
limit_option = click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    default=100,
    metavar="N",
    callback=lambda _context, _option, value: value or -1,
    help="The newest N; 0 for all.  [default: 100]",
)


def open_store() -> Store:
    return Store.open(Home.locate().database)


def open_desk() -> "Desk":
    from factory.desk import Desk

    return Desk(Home.locate())


def find_task(store: Store, id: str) -> Task:
    return store.task(ids.parse(id, "task"))


def find_work(store: Store, id: str) -> Task | Goal:
    return store.work(ids.parse(id, "task", "goal"))


def known_project(store: Store, name: str | None) -> str | None:
    """A filter's project, which may be one that only the log remembers."""
    if name is None or store.value("select 1 from projects where id = ?", name):
        return name
    from factory.desk import projects

    return projects.named(open_desk().config, name)
