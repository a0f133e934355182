"""Reading the log and the world into a snapshot."""

from collections.abc import Sequence

from factory.domain import facts, ids
from factory.domain.config import Export
from factory.domain.errors import Conflict, FactoryError
from factory.domain.goal import Goal
from factory.domain.plan import queue, upkeep
from factory.domain.project import Base, Project
from factory.domain.snapshot import Candidate, Lineup, Snapshot
from factory.domain.task import Task
from factory.domain.usage import Usage
from factory.domain.work import About
from factory.runs.world import Repository, World
from factory.store import Store
from factory.store.log import Head
from factory.store.views import OPEN_GOALS, OPEN_TASKS

_ONLY_STARTING = ("base_seen", "run_started", "launched", "claimed", "placed")


def look(store: Store, world: World, fetched: dict[str, Head]) -> tuple[Snapshot, Head]:
    """The snapshot, and the head of the log that it was read at.

    `fetched` is kept up to date: where the log stood when this tick last fetched each local base.
    """
    snapshot, head = _read(store, world)
    local = [p for p in snapshot.projects.values() if upkeep.has_work(p, snapshot) and p.id not in snapshot.remote]
    for project in local:
        if project.id not in fetched or _has_news(store, fetched[project.id]):
            fetched[project.id] = head
            _see_base(store, world, project)
    if store.head() != head:
        snapshot, head = _read(store, world)
    lineups = {project.id: _lineup(world, project, snapshot) for project in snapshot.projects.values()}
    trees = {(name, candidate.tree) for name, lineup in lineups.items() for candidate in lineup.candidates}
    trees |= {(project.id, project.base.tree) for project in snapshot.projects.values() if project.base}
    for task in snapshot.tasks.values():
        if task.change and not task.hold:
            trees |= {(task.project, task.change.tree), (task.project, task.change.fork_tree)}
    checks = {key: store.checks_of(*key) for key in trees} if snapshot.tasks else {}
    machine = world.machine() if snapshot.runs or snapshot.tasks or snapshot.goals else None
    return snapshot._replace(lineups=lineups, checks=checks, machine=machine), head


def _has_news(store: Store, since: Head) -> bool:
    """Whoever logged anything else may have moved a base first, or found it moved."""
    return bool(store.value(f"select 1 from events where seq > ? and kind not in {_ONLY_STARTING}", since.seq))


def _read(store: Store, world: World) -> tuple[Snapshot, Head]:
    workspaces = world.workspaces()  # Before the log: a workspace is made only after its run has been logged.
    with store.reading():
        tasks = {task.id: task for task in store.views.where(Task, OPEN_TASKS)}
        goals = {goal.id: goal for goal in store.views.where(Goal, OPEN_GOALS)}
        ended = {id for task in tasks.values() for id in task.after if id not in tasks}
        projects = {project.id: project for project in store.views.where(Project)}
        ended |= {project.hosting.repair for project in projects.values() if project.hosting.repair}
        status = "select status from tasks where number = ?"
        snapshot = Snapshot(
            world.config,
            store.controls(),
            projects,
            goals,
            tasks,
            store.active_runs(),
            cancelled=frozenset(id for id in ended if store.value(status, ids.number(id)) == "cancelled"),
            remote=frozenset(filter(world.is_remote, world.config.projects)),
            spent_today=store.spent_today() if tasks or goals else Usage(),
            workspaces=workspaces,
            undelivered=bool(world.config.notify) and _has_notices(store),
            unexported=_unexported(store, world.config.export),
        )
        return snapshot, store.head()


def _has_notices(store: Store) -> bool:
    return bool(store.undelivered()) or any(each.due <= store.clock() for each in store.delivered().backlogs)


def _unexported(store: Store, settings: Export) -> float | None:
    if settings == Export():
        return None
    from factory.reports.export import behind_since

    return behind_since(store, settings)


def _see_base(store: Store, world: World, project: Project) -> None:
    if project.landing:
        return  # Whether that landing has happened is settled first.
    try:
        base = world.repository(project.id).fetch()
    except (FactoryError, OSError) as error:
        if not project.unreachable or project.unreachable.reason != str(error):
            store.append(About(project.id), facts.Unreachable(str(error)))
    else:
        if base != project.base or project.unreachable:
            store.append(About(project.id), facts.BaseSeen(base))


def _lineup(world: World, project: Project, snapshot: Snapshot) -> Lineup:
    idle = snapshot.controls.frozen is not None or project.unreachable or queue.is_busy(project, snapshot)
    if idle or not project.base or project.id not in world.config.projects:
        return Lineup()
    if not (members := queue.members(project, snapshot)):
        return Lineup()
    try:
        return _merge_in_turn(world.repository(project.id), project.base, members, world.config.max_batch)
    except (FactoryError, OSError) as error:
        return Lineup(obstacles={task.id: f"it cannot be merged: {error}" for task in members})


def _merge_in_turn(repository: Repository, base: Base, members: Sequence[Task], size: int) -> Lineup:
    """A task that is at odds only with those ahead of it sits this batch out: they may yet fail."""
    changes = {task.id: task.change for task in members if task.change}
    obstacles = repository.obstacles({id: change.paths for id, change in changes.items()})
    conflicts, misdescribed = {}, []
    candidates: list[Candidate] = []
    for id, change in changes.items():
        if id in obstacles or len(candidates) == size:
            continue
        tip = candidates[-1].commit if candidates else base.commit
        try:
            candidate = Candidate(id, *repository.merge(tip, change.commit, f"Try {id}"))
        except Conflict as conflict:
            if not candidates:
                conflicts[id] = conflict.paths
            continue
        if repository.merges_as_reviewed(tip, change):
            candidates.append(candidate)
        elif not candidates:
            misdescribed.append(id)
    return Lineup(candidates, conflicts, obstacles, misdescribed)
