"""Removing what nothing needs any more. A task's workspace goes only once all in it is reachable from a ref."""

import sqlite3
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from factory.domain import ids
from factory.domain.config import ProjectConfig
from factory.domain.errors import FactoryError
from factory.domain.run import Run
from factory.domain.spans import DAY
from factory.domain.task import Task
from factory.git.clone import Clone
from factory.host.home import Home
from factory.host.locks import held
from factory.runs import assembly
from factory.runs.jobs import Site, Source
from factory.runs.local import LocalWorld
from factory.runs.supervisor.ending import describe
from factory.runs.supervisor.files import remove
from factory.runs.supervisor.output import BUNDLE
from factory.runs.supervisor.workspace import discard, salvage
from factory.store import Store
from factory.store.views import OPEN_GOALS, OPEN_TASKS


def open_without_room(home: Home) -> Store:
    """On a full disk SQLite cannot make its shared index. A connection that shares nothing does not need one."""
    try:
        return Store.open(home.database)
    except FactoryError as error:
        if not getattr(error.__cause__, "sqlite_errorname", "").startswith("SQLITE_IOERR_SHM"):
            raise
    connection = sqlite3.connect(home.database, isolation_level=None)
    connection.execute("pragma locking_mode = exclusive")
    return Store(connection)


def wanted(store: Store) -> set[str]:
    """The holders that still need a workspace."""
    with store.reading():
        rows = store.query(f"select id from tasks where {OPEN_TASKS} union all select id from goals where {OPEN_GOALS}")
        return {*(row["id"] for row in rows), *(run.holder for run in store.active_runs())}


def abandoned(store: Store, world: LocalWorld) -> list[str]:
    """The holders of the workspaces that are left over."""
    workspaces = world.workspaces()  # Before the log: a workspace is made only after its run has been logged.
    return sorted({holder for holder, busy in workspaces.items() if not busy} - wanted(store))


def clean(store: Store, world: LocalWorld, holders: Sequence[str], run: str) -> None:
    kept = []
    for holder in holders:
        save = partial(_save, store, world, holder, run) if ids.kind_of(holder) == "task" else None
        try:
            discard(world.home, holder, save)
        except (FactoryError, OSError) as error:
            kept.append(f"the workspace of {holder} is kept: {describe(error)}")
    if kept:
        raise FactoryError("; ".join(kept[:3]))


def _save(store: Store, world: LocalWorld, id: str, run: str) -> None:
    """Commits, stashes, side branches and uncommitted files go under `refs/factory/saved/TASK/RUN/`."""
    task = store.task(id)
    site = assembly.site(world, task.project, task.id, run)
    salvage(source(store, world, task), site)
    receive(world.home, task, site)


def source(store: Store, world: LocalWorld, task: Task) -> Source:
    """The clone outlives its project's table in config.toml, and saving work needs nothing else."""
    if not (base := store.project(task.project).base):
        raise FactoryError(f"the repository of {task.project} has never been read; run `factory tick`")
    settings, sandboxed = world.config.projects.get(task.project, ProjectConfig("")), world.config.sandbox == "on"
    return Source(settings, sandboxed, task.commit or base.commit, base.commit, base.name, task.branch)


def receive(home: Home, task: Task, site: Site) -> None:
    if (bundle := site.output / BUNDLE).exists():
        Clone(home.clone(task.project)).receive(bundle, task.id, site.output.name)
        bundle.unlink()


def expired(store: Store, home: Home, keep_days: float) -> list[Path]:
    """The folders of the runs whose work ended that long ago. Open work keeps all of its own."""
    cutoff = store.clock() - keep_days * DAY
    folders = (folder for folder in home.run("").glob("R-[0-9]*") if folder.name[2:].isdigit())
    return sorted(each for each in folders if each.stat().st_mtime <= cutoff and _is_over(store, each.name, cutoff))


def _is_over(store: Store, id: str, cutoff: float) -> bool:
    if not (run := store.views.get(Run, id)):
        return True  # From the gap that a restore left.
    work = store.work(run.about.subject) if run.task or run.goal else None
    return run.ended is not None and run.ended <= cutoff and (not work or (bool(work.end) and work.moved <= cutoff))


def expire(store: Store, home: Home, keep_days: float) -> None:
    """It writes nothing, so it works on a full disk."""
    with held(home.lock("expiry"), wait=True):
        for folder in expired(store, home, keep_days):
            remove(folder)
