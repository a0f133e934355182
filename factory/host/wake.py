"""Waking whatever drives the tick. If nothing does, a wake-up starts nothing."""

import os
import select
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from factory.host.home import Home
from factory.host.locks import is_held


def driver(home: Home) -> str | None:
    """The command that drives the tick now, if one does."""
    if home.is_up:
        return "factory up"
    return "factory run" if is_held(home.lock("driver")) else None


def wake(home: Home) -> None:
    """`factory run` listens on the pipe; systemd ticks while the file exists. The timer makes up for a failure."""
    with suppress(OSError):
        (home.root / "wake").write_bytes(b"")
    with suppress(OSError), os.fdopen(os.open(home.root / "wake.pipe", os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
        pipe.write(b".")


@contextmanager
def listening(home: Home) -> Iterator[Callable[[float], bool]]:
    """Gives a function that sleeps for some seconds, or until a wake-up, and says whether there was one."""
    path = home.root / "wake.pipe"
    with suppress(FileExistsError):
        os.mkfifo(path, 0o600)
    with os.fdopen(os.open(path, os.O_RDWR | os.O_NONBLOCK), "rb", 0) as pipe:  # As a writer too, or it would see EOF.

        def sleep(seconds: float) -> bool:
            return bool(select.select([pipe], [], [], max(0, seconds))[0] and pipe.read(65536))

        yield sleep
