"""The next step for one goal."""

from collections.abc import Iterator, Sequence

from factory.domain import lifecycle
from factory.domain.goal import Goal
from factory.domain.plan import holds
from factory.domain.plan.steps import Step, Want
from factory.domain.run import Order, Run
from factory.domain.snapshot import Snapshot


def steps(goal: Goal, running: Sequence[Run], snapshot: Snapshot, now: float) -> Iterator[Step]:
    standing = lifecycle.of_goal(goal)
    if standing.command:
        yield holds.for_the_owner(goal, standing, now)
    elif running or (standing.status == "active" and snapshot.any_open(goal.tasks)):
        return
    elif wait := holds.for_the_project(goal, snapshot):
        yield wait
    elif base := snapshot.projects[goal.project].base:
        yield Want(goal, Order(standing.roles[0], base.commit))
