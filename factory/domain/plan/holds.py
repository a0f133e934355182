"""Reasons to wait that goals and tasks share."""

from factory.domain import facts
from factory.domain.goal import Goal
from factory.domain.lifecycle import Standing
from factory.domain.plan.steps import Log, Wait, log
from factory.domain.snapshot import Snapshot
from factory.domain.task import Task
from factory.domain.work import MAX_FAULTS

MAX_REPRIEVES = 6


def for_the_owner(work: Task | Goal, standing: Standing, now: float) -> Wait | Log:
    """Work that is held for the machine's faults is also tried again, after 5 minutes, then 10, and so on."""
    effort, due = work.effort, None
    if effort.faults >= MAX_FAULTS and effort.reprieves < MAX_REPRIEVES:
        due = effort.faulted_at + 300 * 2**effort.reprieves
        if due <= now:
            return log(work.about, facts.Reprieved())
    return Wait(work.id, standing.reason, standing.command, owner=True, until=due)


def for_the_project(work: Task | Goal, snapshot: Snapshot) -> Wait | None:
    name = work.project
    if name not in snapshot.config.projects:
        return Wait(
            work.id, f"config.toml has no project {name}", f"factory project add REPO --name {name}", owner=True
        )
    project = snapshot.projects[name]
    if project.unreachable and not (project.base and name in snapshot.remote):
        return Wait(work.id, f"its repository cannot be read: {project.unreachable.reason}", "factory project list")
    if not project.base:
        return Wait(work.id, "its repository is being fetched")
    return None
