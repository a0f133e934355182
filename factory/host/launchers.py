"""Starting a run's process: as a transient unit under `factory up`, and otherwise detached."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil

from factory.domain.errors import FactoryError
from factory.domain.plan.upkeep import GRACE
from factory.domain.process import Process
from factory.domain.run import Run
from factory.host import processes, systemd
from factory.host.home import Home


def command(home: Home, run: Run) -> list[str]:
    """With -P, a `factory` folder in the working directory is not imported in place of this package."""
    return [sys.executable, "-P", "-m", "factory.runs", str(home.root), run.id]


class DetachedLauncher:
    def __init__(self, home: Home) -> None:
        self._home = home

    def start(self, run: Run) -> Process | None:
        return processes.spawn_detached(
            command(self._home, run), self._home.root, self._home.run(run.id) / "stderr.log"
        )

    def is_alive(self, run: Run) -> bool:
        return run.process is not None and processes.is_alive(run.process)

    def stop(self, run: Run) -> None:
        if run.process:
            processes.terminate(run.process)

    def kill(self, run: Run) -> None:
        if run.process:
            processes.kill_tree(run.process)


class Bounds(NamedTuple):
    memory_mb: int
    seconds: float


class SystemdLauncher(DetachedLauncher):
    """Only the start differs. A run is known by its supervisor's process, so either launcher reaps the other's runs.

    When the supervisor ends, however it does, systemd kills the rest of the unit's cgroup and wakes the tick.
    """

    def __init__(self, home: Home, bounds: Callable[[Run], Bounds]) -> None:
        super().__init__(home)
        self._bounds = bounds

    def start(self, run: Run) -> Process | None:
        if not (self._home.is_up and systemd.has_manager()):
            return super().start(run)
        name = systemd.unit(self._home, f"{run.id}.service")
        try:
            self._home.run(run.id).mkdir(parents=True, exist_ok=True)
            systemd.start_transient(self._home, name, command(self._home, run), self._properties(run))
        except OSError as error:
            raise FactoryError(f"cannot start {run.id}: {error}") from error
        except FactoryError:
            if not systemd.live_units(name):  # Otherwise a tick that was killed has started it already.
                raise
        if pid := int(systemd.show(name, "MainPID")):
            with suppress(psutil.NoSuchProcess):
                return processes.identify(pid)
        return None

    def _properties(self, run: Run) -> dict[str, object]:
        bounds = self._bounds(run)
        return {
            "Description": f"Factory run {run.id}: {run.role}",
            "Type": "exec",
            "EnvironmentFile": systemd.environment_pattern(self._home),
            "StandardOutput": f"append:{self._home.run(run.id) / 'stderr.log'}",
            "MemoryMax": f"{bounds.memory_mb}M",
            "MemorySwapMax": 0,
            "OOMPolicy": "continue",  # The kernel kills the glutton, and the supervisor lives to report it.
            "RuntimeMaxSec": round(bounds.seconds + 2 * systemd.PERIOD),  # Behind the tick, which logs its reason.
            "KillMode": "mixed",  # SIGTERM goes to the supervisor alone, which saves the work.
            "TimeoutStopSec": GRACE,
            "ExecStopPost": systemd.WAKE,
        }
