"""Everything that the plan may know, read at one instant."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from factory.domain.config import Config
from factory.domain.controls import Controls
from factory.domain.goal import Goal
from factory.domain.machine import Machine
from factory.domain.project import Project
from factory.domain.run import Run
from factory.domain.task import Task
from factory.domain.usage import Usage


class Candidate(NamedTuple):
    """The base with one task merged onto it, after those ahead of it in the queue."""

    task: str
    commit: str
    tree: str


class Lineup(NamedTuple):
    """What git says of a project's merge queue."""

    candidates: Sequence[Candidate] = ()
    conflicts: Mapping[str, Sequence[str]] = {}
    """The paths in which tasks conflict with the base itself."""
    obstacles: Mapping[str, str] = {}
    """Why tasks would disturb the owner's checkout."""
    misdescribed: Sequence[str] = ()
    """Tasks that would land as other than their diff: the base has lost their fork, or shares more with them."""


class Snapshot(NamedTuple):
    """Goals and tasks that have ended, and runs that are over, are not in it: its size is that of the work in hand."""

    config: Config
    controls: Controls = Controls()
    projects: Mapping[str, Project] = {}
    goals: Mapping[str, Goal] = {}
    tasks: Mapping[str, Task] = {}
    runs: Sequence[Run] = ()
    cancelled: frozenset[str] = frozenset()
    """Cancelled tasks that open ones depend on."""
    checks: Mapping[tuple[str, str], Sequence[Run]] = {}
    """Finished check runs by project and tree, oldest first."""
    lineups: Mapping[str, Lineup] = {}
    remote: frozenset[str] = frozenset()
    """The projects whose base is across a network."""
    machine: Machine | None = None
    spent_today: Usage = Usage()
    workspaces: Mapping[str, bool] = {}
    """The holder of each workspace on disk, and whether a process is in it."""
    undelivered: bool = False
    """There are notices that have not been sent on."""
    unexported: float | None = None
    """The time of the oldest event that the export lacks."""

    def checks_of(self, project: str, tree: str) -> Sequence[Run]:
        return self.checks.get((project, tree), ())

    def holds_goal_of(self, task: Task) -> bool:
        return bool((goal := self.goals.get(task.goal or "")) and goal.hold)

    def any_open(self, tasks: Sequence[str]) -> bool:
        return any(id in self.tasks for id in tasks)
