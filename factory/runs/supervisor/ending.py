"""How a job ends early: on a signal, or on any error, and always as a report."""

import errno
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from factory.domain.errors import FactoryError
from factory.runs.jobs import Ending

POLL = 0.05
"""Seconds between looks at the stop flag."""
DISK_FULL = "The disk is full. Free some space, for instance with `factory clean`."


class Halt(Exception):
    def __init__(self, ending: Ending, detail: str) -> None:
        super().__init__(detail)
        self.ending = ending


class Stop:
    """A flag, not an exception, so that no signal cuts short a git command or the saving of work."""

    requested = False

    def check(self) -> None:
        if self.requested:
            raise Halt("stopped", "The run was stopped.")

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        def request(*_: object) -> None:
            self.requested = True

        numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, request) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def explain(self, error: Exception) -> tuple[Ending, str]:
        """A signal may reach a child first, and what then breaks is no fault."""
        if isinstance(error, Halt):
            return error.ending, str(error)
        return ("stopped", "The run was stopped.") if self.requested else ("fault", describe(error))


def describe(error: Exception) -> str:
    if isinstance(error, FactoryError):
        return str(error)
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return DISK_FULL if full else f"{error}. Run `factory doctor` to check this machine."
    return f"The supervisor failed ({type(error).__name__}: {error}). Please report this as a bug."
