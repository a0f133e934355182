"""Starting, recognising and ending processes, without mistaking a stranger for one of ours."""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from factory.domain.errors import FactoryError
from factory.domain.process import Process

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_PATIENCE = 2.0
"""Seconds that `kill_tree` may take. A process that is stuck in the kernel dies when it gets out."""


def current() -> Process:
    return identify(os.getpid())


def identify(pid: int) -> Process:
    """The process that has this pid now. Raises `psutil.NoSuchProcess` if none has."""
    while True:
        # psutil adds the wall-clock time of the boot, which moves when the clock is stepped. Take it off again.
        booted = psutil.boot_time()
        created = psutil.Process(pid).create_time()
        if psutil.boot_time() == booted:
            return Process(pid, round(created - booted, 2), _boot())


def is_alive(process: Process) -> bool:
    found = _find(process)
    return found is not None and _is_running(found)


def terminate(process: Process) -> None:
    """Ask it to stop, with SIGTERM. Does nothing if it has gone."""
    if found := _find(process):
        with suppress(psutil.NoSuchProcess):
            found.terminate()


def kill_tree(process: Process) -> None:
    """Kill it, the members of the session that it leads or led, and their descendants. The caller is spared."""
    deadline = time.monotonic() + _PATIENCE
    stopped: set[psutil.Process] = set()
    # Stop them all first: a running process can fork, and a killed one lets go of its children.
    while (found := _family(process) - stopped) and time.monotonic() < deadline:
        for member in found:
            with suppress(psutil.Error):
                member.suspend()
        stopped |= found
    for member in stopped | found:
        with suppress(psutil.Error):
            member.kill()
    while any(map(_is_running, stopped)) and time.monotonic() < deadline:
        time.sleep(0.005)


def spawn_detached(argv: Sequence[str], cwd: Path, log: Path) -> Process:
    """Start a process that outlives the caller and its terminal, with its output appended to `log`."""
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            child = subprocess.Popen(
                argv, cwd=cwd, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
    except OSError as error:
        raise FactoryError(f"cannot start {argv[0]}: {error}") from error
    process = identify(child.pid)  # Before it can be reaped, so the pid is still its own.
    threading.Thread(target=child.wait, daemon=True).start()
    return process


def _boot() -> str:
    return _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""


def _find(process: Process) -> psutil.Process | None:
    """A handle on that very process. psutil checks it for reuse again before each signal."""
    with suppress(psutil.Error):
        found = psutil.Process(process.pid)
        if identify(process.pid) == process:
            return found
    return None


def _is_running(handle: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return handle.is_running() and handle.status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    return False


def _family(process: Process) -> set[psutil.Process]:
    leader = _find(process)
    # The kernel keeps a pid reserved while a session bears it, so a stranger with the pid proves the session empty.
    if not leader and (process.boot != _boot() or psutil.pid_exists(process.pid)):
        return set()
    family = _session(process) | ({leader} if leader else set())
    descendants: set[psutil.Process] = set()
    for member in family:
        if member not in descendants:
            with suppress(psutil.Error):
                descendants.update(member.children(recursive=True))
    return {member for member in family | descendants if member.pid != os.getpid()}


def _session(leader: Process) -> set[psutil.Process]:
    members = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if os.getsid(pid) == leader.pid > 0 and identify(pid).started >= leader.started:
                members.add(psutil.Process(pid))
    return members
