"""Locks between processes. The kernel frees one when its holder dies, so none is ever stale."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def held(path: Path, wait: bool) -> Iterator[bool]:
    """Hold the lock for the block, and yield whether it was got: without `wait`, not if another has it.

    Programs started in the block do not inherit it. Remove the file only once its name is done with for good:
    until then, that would let two hold it at once.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        try:
            if wait:
                fcntl.flock(file, fcntl.LOCK_EX)
            yield wait or _take(file)
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # Closing is not enough while a forked child has the descriptor.


def is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _has_holder(file)
    except FileNotFoundError:
        return False


def _take(file: BinaryIO) -> bool:
    while not _try(file, fcntl.LOCK_EX):
        if _has_holder(file):
            return False
        time.sleep(0.001)  # Only `is_held` was in the way, and a look must not turn anyone away.
    return True


def _has_holder(file: BinaryIO) -> bool:
    free = _try(file, fcntl.LOCK_SH)
    fcntl.flock(file, fcntl.LOCK_UN)
    return not free


def _try(file: BinaryIO, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
