"""What a hosted project adds to the plan: a run that watches the forge, and more reasons to wait before landing."""

from collections.abc import Iterator

from factory.domain import gate
from factory.domain.plan.steps import Wait
from factory.domain.project import Project
from factory.domain.run import Run
from factory.domain.snapshot import Snapshot
from factory.domain.task import Task

BREATHER = 5
"""Seconds between two runs that have nothing to publish."""


def only_watches(run: Run, snapshot: Snapshot) -> bool:
    """A sync that has caught up stays on to poll, so that polling logs nothing. It is not work in hand."""
    project = snapshot.projects.get(run.project or "")
    return bool(project and project.watcher == run.id and not project.unpublished and not project.landing)


def is_watched(project: Project, snapshot: Snapshot) -> bool:
    return any(run.id == project.watcher for run in snapshot.runs)


def needs_watching(project: Project, snapshot: Snapshot) -> bool:
    """Even with no work to do: a label may be set, a held task's pull request merged, or the base turn red."""
    if not (settings := snapshot.config.projects.get(project.id)) or not settings.on_github:
        return False
    pulls = any(task.pull and task.project == project.id for task in snapshot.tasks.values())
    return bool(settings.label or (project.policy.hosted and (project.unpublished or pulls or project.hosting.pending)))


def is_due(project: Project, now: float) -> bool:
    return project.policy.hosted and (project.unpublished > 0 or now - project.synced >= BREATHER)


def waits(project: Project, tasks: list[Task], snapshot: Snapshot, now: float) -> Iterator[Wait]:
    """Why tasks that have their verdicts are not in the merge queue."""
    for task in tasks:
        if wait := _wait(task, project, snapshot):
            soon = None if project.unreachable or wait.owner or wait.command else (now // 60 + 1) * 60
            yield wait._replace(until=soon)


def admitted(project: Project, tasks: list[Task], snapshot: Snapshot) -> list[Task]:
    """The forge merges one pull request at a time."""
    if not project.policy.hosted:
        return tasks
    free = [task for task in tasks if not _wait(task, project, snapshot)]
    return free[:1] if project.hosting.way == "merge" else free


def waits_for_repair(task: Task, project: Project, cancelled: bool) -> bool:
    """By cancelling the repair, the owner lets pull requests whose own CI is green land on a red base."""
    return bool(project.hosting.red) and task.id != project.hosting.repair and not cancelled


def _wait(task: Task, project: Project, snapshot: Snapshot) -> Wait | None:
    hosting, pull = project.hosting, task.pull
    if not project.policy.hosted or task.merge:
        return None
    if hosting.obstacle:
        return Wait(task.id, hosting.obstacle, "change that, then `factory run`", owner=True)
    if waits_for_repair(task, project, hosting.repair in snapshot.cancelled):
        command = f"factory why {hosting.repair}" if hosting.repair in snapshot.tasks else ""
        return Wait(task.id, f"the base's own CI is red ({hosting.red})", command)
    if not (ci := gate.ci(task)).met or not pull:
        return Wait(task.id, ci.evidence)
    if hosting.way == "merge" and pull.onto != (project.base and project.base.commit):
        frozen = "factory unfreeze" if snapshot.controls.frozen is not None else ""
        return Wait(task.id, "it waits its turn to have the base merged into its pull request", frozen, bool(frozen))
    if hosting.way == "merge" and pull.mergeable != "yes":
        return Wait(task.id, f"the forge is working out whether {pull.url} can merge")
    return None
