"""From a run's order to a job that a supervisor can do without the database."""

from pathlib import Path

from msgspec.structs import replace

from factory.domain import gate
from factory.domain.casting import cast
from factory.domain.config import AgentRole, Config
from factory.domain.project import Project
from factory.domain.run import Run
from factory.domain.task import Task
from factory.runs.jobs import AgentJob, CheckJob, Site, Source
from factory.runs.local import LocalWorld
from factory.store import Store

CHECK_PATIENCE = 1800
"""Seconds for a check that has never been timed, or whose set-up has no cache yet."""


def site(world: LocalWorld, project: str, holder: str, run: str) -> Site:
    home = world.home
    repos = [Path(each.repo) for each in world.config.projects.values() if Path(each.repo).is_absolute()]
    objects = home.clone(project) / "objects"
    return Site(objects, home.workspace(holder), home.run(run), home.cache(project), (home.root, *repos))


def source(config: Config, project: Project, run: Run, branch: str | None = None) -> Source:
    order = run.order
    assert order.base and project.base
    settings = config.projects[project.id]
    return Source(settings, order.sandboxed, order.commit or order.base, order.base, project.base.name, branch)


def with_saved_commits(store: Store, world: LocalWorld, task: Task, source: Source) -> Source:
    """A coder that was cut short in a checkout elsewhere has commits that are saved, but are not yet the task's."""
    if world.config.launcher == "local" and world.home.workspace(task.id).exists():
        return source
    cut_short = (run for run in map(store.run, reversed(task.authors)) if run.ended and run.order.commit == task.commit)
    heads = (world.repository(task.project).clone.saved_head(task.id, run.id) for run in cut_short)
    return replace(source, commit=next(filter(None, heads), source.commit))


def check_job(store: Store, world: LocalWorld, run: Run) -> CheckJob:
    assert run.project and run.order.recipe
    project = store.project(run.project)
    return CheckJob(source(world.config, project, run), run.order.recipe, max(CHECK_PATIENCE, project.patience))


def agent_job(store: Store, world: LocalWorld, run: Run, role: AgentRole) -> AgentJob:
    from factory.runs import packets  # A check pays for neither Jinja nor pydantic.

    order, work = run.order, store.work(run.about.subject)
    assert order.runtime and order.allowance
    project = store.project(work.project)
    settings = replace(cast(world.config, role, work.project, work.org), runtime=order.runtime, model=order.model)
    packet, attachments = packets.assemble(store, world, run, role, settings.prompt)
    earlier = work.effort.conversation if role in ("coder", "boss") else None
    task = work if isinstance(work, Task) and role == "coder" else None
    checkout = source(world.config, project, run, task.branch if task else None)
    return AgentJob(
        with_saved_commits(store, world, task, checkout) if task else checkout,
        packet,
        world.config.runtime_named(order.runtime),
        settings,
        order.allowance,
        project.patience,
        session=earlier.session if earlier and earlier.runtime == order.runtime else None,
        stale_trees=_stale_trees(task, project) if task else (),
        attachments=attachments,
    )


def _stale_trees(task: Task, project: Project) -> tuple[str, ...]:
    """Resolving a conflict, or rewriting history to drop a secret, may rightly leave the files as they were."""
    trees = [verdict.tree for verdict in task.verdicts if not verdict.passed and not verdict.void]
    check = gate.current_check(task, project.policy)
    if task.change:
        trees.append(task.change.fork_tree)
        trees += [task.change.tree] if check and not check.passed and not check.conflicts else []
    return (*trees, *([project.base.tree] if project.base else []))
