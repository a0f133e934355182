"""Removing workspaces that nothing needs any more. A task's goes only once all in it is reachable from a ref."""

from collections.abc import Sequence

from factory.domain import ids
from factory.domain.errors import FactoryError
from factory.domain.task import Task
from factory.host.locks import held
from factory.runs import assembly
from factory.runs.jobs import Source
from factory.runs.local import LocalWorld
from factory.runs.supervisor.ending import describe
from factory.runs.supervisor.output import BUNDLE
from factory.runs.supervisor.workspace import remove, salvage
from factory.store import Store


def clean(store: Store, world: LocalWorld, holders: Sequence[str], run: str) -> None:
    kept = []
    for holder in holders:
        with held(world.home.lock(holder), wait=False) as free:
            if not free:
                continue
            try:
                if ids.kind_of(holder) == "task":
                    save(store, world, store.task(holder), run)
                # Renamed first, so that a kill never leaves half a checkout to be taken for a whole one.
                remove(trash := world.home.workspace(f"R-{holder}.removed"))
                if world.home.workspace(holder).exists():
                    remove(world.home.workspace(holder).rename(trash))
                world.home.lock(holder).unlink()
            except (FactoryError, OSError) as error:
                kept.append(f"the workspace of {holder} is kept: {describe(error)}")
    if kept:
        raise FactoryError("; ".join(kept[:3]))


def save(store: Store, world: LocalWorld, task: Task, run: str) -> None:
    """Commits, stashes, side branches and uncommitted files go under `refs/factory/saved/TASK/RUN/`."""
    clone, base = world.repository(task.project).clone, store.project(task.project).base
    assert base
    settings, sandboxed = world.config.projects[task.project], world.config.sandbox == "on"
    site = assembly.site(world, task.project, task.id, run)
    salvage(Source(settings, sandboxed, task.commit or base.commit, base.commit, base.name, task.branch), site)
    if (bundle := site.output / BUNDLE).exists():
        clone.receive(bundle, task.id, run)
        bundle.unlink()
