"""The real world: this machine. Its parts are imported when first used, which an idle tick never does."""

import os
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from factory import config as settings
from factory.domain.errors import BadInput
from factory.domain.machine import Machine
from factory.domain.progress import Progress
from factory.domain.run import Run
from factory.host.home import Home
from factory.host.locks import is_held
from factory.reports import progress
from factory.runs.world import Launcher
from factory.store import Store

if TYPE_CHECKING:
    from factory.host.launchers import Bounds
    from factory.runs.repository import GitRepository


class LocalWorld:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.config = settings.load(home)
        self._repositories: dict[str, GitRepository] = {}

    def reload(self) -> None:
        if (config := settings.load(self.home)) != self.config:
            self.config, self._repositories = config, {}

    @cached_property
    def launcher(self) -> Launcher:
        from factory.host.launchers import SystemdLauncher

        if self.config.launcher == "nomad":  # A run's process is here even then. It passes its job on.
            from factory.host.nomad.settings import absolute_files

            os.environ.update(absolute_files())
        return SystemdLauncher(self.home, self._bounds)

    def _bounds(self, run: Run) -> "Bounds":
        from factory.domain.plan.upkeep import time_limit
        from factory.host.launchers import Bounds

        with closing(Store.open(self.home.database, read_only=True)) as store:
            project = store.project(run.project) if run.project else None
        limits = self.config.limits
        return Bounds(limits.run_memory_mb, time_limit(limits.run_minutes, project))

    def is_remote(self, project: str) -> bool:
        return not Path(self.config.projects[project].repo).is_absolute()

    def repository(self, project: str) -> "GitRepository":
        from factory.runs.repository import GitRepository

        if project not in self.config.projects:
            raise BadInput(f"config.toml has no project {project}; `factory project add REPO --name {project}` adds it")
        if project not in self._repositories:
            self._repositories[project] = GitRepository(self.home, self.config, project)
        return self._repositories[project]

    def machine(self) -> Machine:
        from factory.host import resources

        return resources.measure(self.home.root)

    def workspaces(self) -> Mapping[str, bool]:
        seen = {holder: is_held(self.home.lock(holder)) for holder in self.home.workspaces}
        # One that is free may belong to a run that has removed it and ended just now.
        return {holder: busy for holder, busy in seen.items() if busy or self.home.workspace(holder).exists()}

    def progress(self, run: str) -> Progress | None:
        return progress.read(self.home, run)
