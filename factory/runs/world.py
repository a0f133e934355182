"""The seams between the factory's logic and everything outside it, so that a simulation can stand in for that."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from factory.domain.change import Change
from factory.domain.machine import Machine
from factory.domain.process import Process
from factory.domain.progress import Progress
from factory.domain.project import Base
from factory.domain.run import Run
from factory.domain.task import Task
from factory.store.policies import Configured


class Launcher(Protocol):
    def start(self, run: Run) -> Process | None:
        """Starting a run twice is harmless: only one process can claim it."""

    def is_alive(self, run: Run) -> bool: ...

    def stop(self, run: Run) -> None:
        """Ask it to save its work and end."""

    def kill(self, run: Run) -> None:
        """End it, and whatever it left behind."""


class Repository(Protocol):
    """One project's clone and forge. Any call may raise a FactoryError."""

    @property
    def secrets(self) -> Sequence[str]:
        """The exact values that must neither land nor be published."""

    def fetch(self) -> Base: ...

    def merge(self, base: str, commit: str, message: str) -> tuple[str, str]:
        """The merge commit and its tree. Raises Conflict."""

    def merges_as_reviewed(self, base: str, change: Change) -> bool:
        """Whether merging it does to `base` just what its diff shows, and brings no other history."""

    def squash(self, base: str, tree: str, message: str) -> str:
        """A child of `base` that has this tree."""

    def contains(self, ancestor: str, descendant: str) -> bool: ...

    def describe(self, base: str, commit: str, check: str | None, earlier_bases: Sequence[str] = ()) -> Change: ...

    def adopt(self, task: Task, base: str, commit: str, check: str | None) -> Change:
        """Put a commit on the task's branch, and describe it."""

    def obstacles(self, changes: Mapping[str, Sequence[str]]) -> dict[str, str]: ...

    def land(self, old: str, new: str) -> None:
        """Raises BaseMoved or Obstructed."""

    def has_landed(self, commit: str) -> bool: ...


class World(Configured, Protocol):
    @property
    def launcher(self) -> Launcher: ...

    def is_remote(self, project: str) -> bool:
        """Whether its base is across a network, so that fetching and landing are runs and not part of the tick."""

    def repository(self, project: str) -> Repository: ...

    def machine(self) -> Machine | None: ...

    def workspaces(self) -> Mapping[str, bool]:
        """The holder of each workspace on disk, and whether a process is in it."""

    def progress(self, run: str) -> Progress | None: ...
