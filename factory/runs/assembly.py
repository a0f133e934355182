"""From a run's order to a job that a supervisor can do without the database."""

from pathlib import Path

from msgspec.structs import replace

from factory.domain import gate
from factory.domain.casting import cast
from factory.domain.config import AgentRole, Config
from factory.domain.project import Project
from factory.domain.run import Run
from factory.domain.task import Task
from factory.git.clone import Clone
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


def with_saved_commits(source: Source, task: Task, clone: Clone) -> Source:
    """For a new checkout. A coder that was cut short on another machine has commits that are not yet the task's."""
    head = next(filter(None, (clone.saved_head(task.id, run) for run in reversed(task.authors))), None)
    return replace(source, commit=head) if head and (not task.commit or clone.contains(task.commit, head)) else source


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
    return AgentJob(
        source(world.config, project, run, task.branch if task else None),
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
