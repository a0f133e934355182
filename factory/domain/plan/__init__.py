"""`plan(snapshot, now)`: what to do next, and why everything else waits."""

from collections import defaultdict
from collections.abc import Iterator

from factory.domain.plan import goals, pulls, queue, staffing, tasks, upkeep
from factory.domain.plan.spawn_gate import SpawnGate
from factory.domain.plan.steps import Plan, Step, Wait, Want
from factory.domain.run import Run
from factory.domain.snapshot import Snapshot


def plan(snapshot: Snapshot, now: float) -> Plan:
    steps = list(_steps(snapshot, now))
    snapshot = snapshot._replace(runs=[run for run in snapshot.runs if not pulls.only_watches(run, snapshot)])
    wants = [step for step in steps if isinstance(step, Want)]
    steps += SpawnGate(snapshot, now).admit(wants)
    idle = not snapshot.runs and all(isinstance(step, Wait | Want) for step in steps)
    steps += upkeep.export(snapshot, now, idle)
    return Plan(
        actions=tuple(step for step in steps if not isinstance(step, Wait | Want)),
        waits=tuple(step for step in steps if isinstance(step, Wait)),
        running=len(snapshot.runs),
    )


def _steps(snapshot: Snapshot, now: float) -> Iterator[Step]:
    running: dict[str, list[Run]] = defaultdict(list)
    for run in snapshot.runs:
        running[run.about.subject].append(run)
        yield from upkeep.watch(run, snapshot, now)
    for project in snapshot.projects.values():
        yield from upkeep.sync(project, snapshot, now)
        yield from queue.steps(project, snapshot, now)
    for goal in snapshot.goals.values():
        yield from goals.steps(goal, running[goal.id], snapshot, now)
    for task in snapshot.tasks.values():
        yield from tasks.steps(task, running[task.id], snapshot, now)
    yield from staffing.covered_pauses(snapshot, now)
    yield from upkeep.chores(snapshot, now)
    yield from upkeep.schedules(snapshot, now)
