"""Ends what a run started when there is no sandbox to end it.

Its processes inherit a mark in their environment, which survives a double fork and a new session.
Run as a script, this file waits for the supervisor to go, however that happens, and then sweeps.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MARK = "FACTORY_WORKSPACE"
_PATIENCE = 2.0


def sweep(mark: str, variable: str = MARK) -> None:
    """Ends after two empty looks, since a process shows no environment while it execs."""
    import psutil

    deadline, empty_looks = time.monotonic() + _PATIENCE, 0
    while empty_looks < 2 and time.monotonic() < deadline:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.environ().get(variable) == mark:
                    found += [process, *process.children(recursive=True)]
        empty_looks = 0 if found else empty_looks + 1
        for process in found:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)


@contextmanager
def watched(mark: str) -> Iterator[None]:
    sweep(mark)
    argv = [sys.executable, "-P", __file__, mark]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True) as warden:
        try:
            yield
        finally:
            sweep(mark)
            warden.kill()


if __name__ == "__main__":
    sys.stdin.read()
    sweep(sys.argv[1])
