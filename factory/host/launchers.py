"""Starting a run's process where there is no systemd."""

import sys

from factory.domain.process import Process
from factory.domain.run import Run
from factory.host import processes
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
