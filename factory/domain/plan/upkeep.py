"""Steps that belong to no one task: stopping runs, fetching, cleaning, notifying and recurring requests."""

from collections.abc import Iterator

from factory.domain import endings, lifecycle
from factory.domain.goal import Goal
from factory.domain.plan import pulls
from factory.domain.plan.steps import Kill, Recur, Start, Step, Stop, Wait
from factory.domain.project import Project, Trouble
from factory.domain.run import ChoreRole, Order, Run
from factory.domain.snapshot import Snapshot
from factory.domain.spans import DAY, HOUR
from factory.domain.task import Task
from factory.domain.work import FACTORY, OWNER, About

GRACE = 20
"""Seconds that a run has to save its work, once asked to stop."""
FRESH = 60
"""Seconds for which a fetched base is taken to be current."""
PATIENT_TRIES = 4
"""Failures of a fetch or the cleaner that are waited out before the owner is told."""
DEEP_QUEUE = 10
"""With so many open tasks, recurring requests are skipped."""


def watch(run: Run, snapshot: Snapshot, now: float) -> Iterator[Step]:
    if run.stop_asked is not None:
        due = run.stop_asked + GRACE
        yield Kill(run) if due <= now else Wait(run.id, "it is stopping", until=due)
    elif reason := _why_stop(run, snapshot, now):
        yield Stop(run, reason)


def time_limit(minutes: float, project: Project | None) -> float:
    return max(60 * minutes, 10 * project.check_seconds if project else 0)


def _why_stop(run: Run, snapshot: Snapshot, now: float) -> str | None:
    project = snapshot.projects.get(run.project or "")
    if now - run.started > time_limit(snapshot.config.limits.run_minutes, project):
        return endings.OVERTIME
    if not (run.task or run.goal) or not project:
        return None
    goal = snapshot.goals.get(run.goal or "")
    work = snapshot.tasks.get(run.task) if run.task else goal
    if run.order.batch:
        moved = not project.base or project.base.commit != run.order.base
        return "the base moved" if moved else None
    if any(each and each.hold and each.hold.by == OWNER for each in (work, goal)):
        return "the owner held it"
    return endings.superseded(run, work, project.policy)


def retry_at(trouble: Trouble) -> float:
    return trouble.at + min(2.0 ** min(trouble.times, 12), 900)


def is_stale(project: Project, now: float) -> bool:
    return not project.base or now - project.synced > FRESH


def awaits_fetch(work: Task | Goal, snapshot: Snapshot, now: float) -> bool:
    """Whether its base is across a network, and has not been fetched since the work came due.

    One fetch is enough, or ticks that are minutes apart would never find the base fresh.
    """
    project, goal = snapshot.projects[work.project], snapshot.goals.get(work.about.goal or "")
    if project.id not in snapshot.remote or project.unreachable or pulls.is_watched(project, snapshot):
        return False
    return is_stale(project, now) and project.synced < max(work.moved, goal.moved if goal else 0, now - DAY)


def is_fetching(project: Project, snapshot: Snapshot) -> bool:
    return any(run.project == project.id and run.role in ("sync", "land") for run in snapshot.runs)


def unreachable(project: Project, trouble: Trouble, due: float | None) -> Wait:
    patient = due is not None and trouble.times < PATIENT_TRIES
    return Wait(project.id, trouble.reason, "factory doctor", owner=not patient, until=due)


def has_work(project: Project, snapshot: Snapshot) -> bool:
    """Whether anything could use a newer base. An idle project's repository is left alone."""
    works: list[Task | Goal] = [*snapshot.tasks.values(), *snapshot.goals.values()]
    unknown = not project.base or project.unreachable
    own = (work for work in works if work.project == project.id and project.id in snapshot.config.projects)
    return any(unknown or not _rests(work, project, snapshot) for work in own)


def _rests(work: Task | Goal, project: Project, snapshot: Snapshot) -> bool:
    """It waits for the owner, or for open tasks, which speak for themselves."""
    if isinstance(work, Goal):
        standing = lifecycle.of_goal(work)
        return bool(standing.command) or (standing.status == "active" and snapshot.any_open(work.tasks))
    if snapshot.holds_goal_of(work) or (not work.hold and snapshot.any_open(work.after)):
        return True
    return bool(lifecycle.of_task(work, project.policy).command)


def sync(project: Project, snapshot: Snapshot, now: float) -> Iterator[Step]:
    """A repository on this machine is read by the tick itself. One across a network needs a run."""
    wanted = has_work(project, snapshot) or pulls.needs_watching(project, snapshot)
    if project.landing or not wanted or is_fetching(project, snapshot):
        return
    trouble = project.unreachable
    if project.id not in snapshot.remote:
        if trouble:
            yield unreachable(project, trouble, None)
    elif trouble and retry_at(trouble) > now:
        yield unreachable(project, trouble, retry_at(trouble))
    elif trouble or is_stale(project, now) or pulls.is_due(project, now):
        yield Start(About(project.id), Order("sync"))


def chores(snapshot: Snapshot, now: float) -> Iterator[Step]:
    wanted = {*snapshot.tasks, *snapshot.goals, *(run.holder for run in snapshot.runs)}
    leftovers = {holder: busy for holder, busy in snapshot.workspaces.items() if holder not in wanted}
    if any(leftovers.values()):
        yield Wait(FACTORY, "finished runs are clearing their workspaces", until=now + 0.1)
    if abandoned := tuple(sorted(holder for holder, busy in leftovers.items() if not busy)):
        yield from _chore("cleaner", abandoned, snapshot, now)
    if snapshot.undelivered and snapshot.config.notify:
        yield from _chore("notify", (), snapshot, now)


def export(snapshot: Snapshot, now: float, idle: bool) -> Iterator[Step]:
    """Once a minute while there is work, and once more when it rests."""
    if snapshot.unexported is not None and (idle or now - snapshot.unexported >= FRESH):
        yield from _chore("export", (), snapshot, now)


def _chore(role: ChoreRole, batch: tuple[str, ...], snapshot: Snapshot, now: float) -> Iterator[Step]:
    """A chore that fails is tried again, and holds nothing else up. Soon at first: it may only have been killed."""
    if trouble := snapshot.controls.failed_chores.get(role):
        patient = role == "cleaner" and trouble.times <= PATIENT_TRIES
        due = trouble.at + (2 ** (trouble.times - 1) if patient else min(60 * trouble.times**2, HOUR))
        if due > now:
            command = "factory clean" if role == "cleaner" else "factory resume"
            lasting = Wait(role, trouble.reason, command, owner=role == "cleaner", news=role == "export")
            yield Wait(role, trouble.reason, until=due) if patient else lasting
            return
    if not any(run.role == role for run in snapshot.runs):
        yield Start(About(), Order(role, batch=batch))


def schedules(snapshot: Snapshot, now: float) -> Iterator[Step]:
    """Upkeep yields to real work: a recurring request is skipped, not queued, when there is enough to do."""
    crowded = len(snapshot.tasks) >= DEEP_QUEUE or snapshot.controls.paused
    for name, schedule in snapshot.controls.schedules.items():
        if schedule.due <= now:
            gone = schedule.project not in snapshot.config.projects
            yield Recur(name, skip=crowded or gone or schedule.last_goal in snapshot.goals)
