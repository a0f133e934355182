"""The merge queue: check the approved tasks together, land what is green, and bisect what is red.

It keeps no state. Each prefix of the queue is a tree, and each tree has its recorded results.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from factory.domain import facts, lifecycle
from factory.domain.checks import Check
from factory.domain.outcomes import assess
from factory.domain.plan import pulls, upkeep
from factory.domain.plan.steps import CatchUp, Land, Settle, Start, Step, Wait, Want, log
from factory.domain.plan.tasks import as_check, investigate
from factory.domain.project import Base, Project
from factory.domain.run import Order
from factory.domain.snapshot import Candidate, Lineup, Snapshot
from factory.domain.task import Task
from factory.domain.work import About

MAX_LOST_SWAPS = 3


def members(project: Project, snapshot: Snapshot) -> list[Task]:
    return pulls.admitted(project, _approved(project, snapshot), snapshot)


def _approved(project: Project, snapshot: Snapshot) -> list[Task]:
    """The approved tasks: repairs of a red base first, then in the order in which they were approved."""
    coded = (task for task in snapshot.tasks.values() if task.change and task.project == project.id)
    tasks = (task for task in coded if not snapshot.holds_goal_of(task))
    approved = [task for task in tasks if lifecycle.of_task(task, project.policy).status == "landing"]
    return sorted(approved, key=lambda task: (not _repairs(task), task.moved))


def _repairs(task: Task) -> bool:
    """The check failed on the base that it started from, and passes with it. Those ahead of it could not land."""
    return any(step.kind != "proof" and not step.passed for step in (task.check.baseline if task.check else ()))


def is_busy(project: Project, snapshot: Snapshot) -> bool:
    return bool(project.landing) or any(run.project == project.id and run.order.batch for run in snapshot.runs)


def steps(project: Project, snapshot: Snapshot, now: float) -> Iterator[Step]:
    if project.id not in snapshot.config.projects or not project.base:
        return
    if project.landing:
        yield from _settle(project, snapshot, now)
        return
    approved = _approved(project, snapshot)
    yield from pulls.waits(project, approved, snapshot, now)
    queue = pulls.admitted(project, approved, snapshot)
    if stopped := _stopped(project, queue, snapshot, now):
        yield from (stopped._replace(subject=task.id) for task in queue)
        return
    lineup = snapshot.lineups.get(project.id, Lineup())
    for task in queue:
        if task.id in lineup.misdescribed:
            yield CatchUp(task)  # Its diff then shows all that it brings, and is reviewed afresh.
        elif paths := lineup.conflicts.get(task.id):
            yield log(task.about, conflict(task, project, paths))
        elif obstacle := lineup.obstacles.get(task.id):
            yield Wait(task.id, obstacle, "commit or move those files, then `factory tick`", owner=True)
    if lineup.candidates:
        yield from _advance(project, project.base, lineup.candidates, snapshot, now)
    aside = {*lineup.misdescribed, *lineup.conflicts, *lineup.obstacles}
    in_line = [task for task in queue if task.id not in aside]
    yield from (Wait(task.id, f"it is number {n} in the merge queue") for n, task in enumerate(in_line, 1) if n > 1)


def conflict(task: Task, project: Project, paths: Sequence[str]) -> facts.Checked:
    base = project.base.commit if project.base else None
    recipe = project.policy.recipe(task)
    return facts.Checked(Check(task.commit or "", recipe, False, merged_with=base, conflicts=tuple(paths[:100])))


def _settle(project: Project, snapshot: Snapshot, now: float) -> Iterator[Step]:
    if project.unreachable and (due := upkeep.retry_at(project.unreachable)) > now:
        yield upkeep.unreachable(project, project.unreachable, due)
    elif project.id not in snapshot.remote:
        yield Settle(project.id)
    elif not upkeep.is_fetching(project, snapshot):
        yield Start(About(project.id), Order("land"))


def _stopped(project: Project, queue: Sequence[Task], snapshot: Snapshot, now: float) -> Wait | None:
    if (why := snapshot.controls.frozen) is not None:
        return Wait("", f"landings are frozen: {why}" if why else "landings are frozen", "factory unfreeze", owner=True)
    if project.unreachable:
        return Wait("", f"its repository cannot be read: {project.unreachable.reason}")
    if project.obstructed and (due := upkeep.retry_at(project.obstructed)) > now:
        return Wait("", project.obstructed.reason, "factory tick", owner=True, until=due)
    if queue and upkeep.awaits_fetch(queue[0], snapshot, now):
        return Wait("", "its repository is being fetched")
    return None


def _advance(
    project: Project, base: Base, candidates: Sequence[Candidate], snapshot: Snapshot, now: float
) -> Iterator[Step]:
    """Land the longest green prefix. Failing that, check the whole, or half of the shortest red one."""
    tasks = [snapshot.tasks[candidate.task] for candidate in candidates]
    first, ids = tasks[0], tuple(task.id for task in tasks)
    orders, outcomes = [], []
    for size, (_, commit, tree) in enumerate(candidates, 1):
        recipe = project.policy.recipe(*tasks[:size])
        orders.append(Order("check", base.commit, commit, tree, recipe=recipe, batch=ids[:size]))
        outcomes.append(assess(snapshot.checks_of(project.id, tree), recipe, first.retried))
    green = [size for size, outcome in enumerate(outcomes, 1) if outcome.colour == "green"]
    red = [size for size, outcome in enumerate(outcomes, 1) if outcome.colour == "red"]
    if green:
        yield Land(project.id, ids[: green[-1]], candidates[green[-1] - 1].tree)
    elif rest := _rest(project, now):
        yield rest._replace(subject=first.id)
    elif not red:
        yield Want(first, orders[-1])
    elif red[0] > 1:
        yield Want(first, orders[red[0] // 2 - 1])
    else:
        check = replace(as_check(first, project.policy.recipe(first), outcomes[0]), merged_with=base.commit)
        found: list[Step] = list(investigate(first, orders[0], outcomes[0], base, snapshot, now))
        yield from found or [log(first.about, facts.Checked(check))]


def _rest(project: Project, now: float) -> Wait | None:
    """A base that keeps moving under the check is left alone until it has been still for longer than a check takes."""
    if project.lost_swaps < MAX_LOST_SWAPS:
        return None
    calm = min(max(5, project.check_seconds) * 2 ** min(project.lost_swaps - MAX_LOST_SWAPS, 10), 1800)
    if (until := project.base_since + calm) <= now:
        return None
    return Wait(
        "", "the base keeps moving faster than the check runs; the queue waits for it to rest", until=until, news=True
    )
