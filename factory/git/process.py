"""Starting git: in which environment, for how long, and with how much output."""

import os
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from factory.domain.errors import FactoryError
from factory.domain.text import plain, shorten
from factory.host.author import IDENTITY

TIMEOUT = 600
MAX_OUTPUT = 64 << 20
"""The most that is held in memory of one command's output, or of one record of a stream."""

_PREDICTABLE = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0"}
ISOLATED = {
    **IDENTITY,
    **_PREDICTABLE,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}
_OWNERS_OWN = ("GIT_SSH", "GIT_SSL", "GIT_PROXY", "GIT_ASKPASS", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM")
_QUIET = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.fsync=objects,pack-metadata,reference",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
)
GIT = ("git", *(word for setting in _QUIET for word in ("-c", setting)))
"""Git that runs no hook, starts nothing in the background, and writes durably."""

Argv = Callable[[Sequence[str]], list[str]]


class GitError(FactoryError):
    """A git command failed."""

    def __init__(self, message: str, *, gave_up: bool = False) -> None:
        super().__init__(message)
        self.gave_up = gave_up
        """Git itself said no and tidied up, as opposed to being stopped at some unknown point."""


def isolated_environment() -> dict[str, str]:
    return {"PATH": os.environ.get("PATH", os.defpath), **ISOLATED}


def owner_environment() -> dict[str, str]:
    """The owner's credentials and configuration files, without the variables that aim git at a repository."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_OWNERS_OWN) or name == "GIT_CONFIG_NOSYSTEM"
    }
    return {**kept, **IDENTITY, **_PREDICTABLE}


def in_folder(folder: Path) -> Argv:
    return lambda args: [*GIT, "-C", str(folder), *args]


def decode(data: bytes) -> str:
    """For text that is shown or stored. A path that goes back to git needs `os.fsdecode`."""
    return data.decode(errors="replace")


def _one_line(complaint: bytes) -> str:
    """What git said, without the credentials that a URL may hold."""
    return shorten(re.sub(r"://\S*@", "://", " ".join(plain(decode(complaint)).split())), 600)


class Git(NamedTuple):
    """A way to run git. Each command gets its own session: no terminal to prompt on, and no Ctrl-C halfway."""

    argv: Argv
    env: Mapping[str, str] | None
    timeout: float = TIMEOUT
    holding: tuple[int, ...] = ()
    """Locks that the command inherits, so that they last while it does, even if this process is killed."""

    def __call__(self, *args: str, stdin: bytes | IO[bytes] = b"", ok: Container[int] = (0,)) -> str:
        return decode(self.run(*args, stdin=stdin, ok=ok)[1]).removesuffix("\n")

    def with_env(self, **variables: str) -> "Git":
        return self._replace(env={**(self.env or {}), **variables})

    def succeeds(self, *args: str) -> bool:
        return self.run(*args, ok=(0, 1))[0] == 0

    def run(self, *args: str, stdin: bytes | IO[bytes] = b"", ok: Container[int] = (0,)) -> tuple[int, bytes]:
        with self.start(*args, stdin=stdin, ok=ok) as (process, stdout):
            output = stdout.read(MAX_OUTPUT + 1)
            if len(output) > MAX_OUTPUT:
                raise GitError(f"git {args[0]} printed more than {MAX_OUTPUT >> 20} MB: the change is too large.")
        return process.returncode, output

    def records(self, *args: str, end: bytes = b"\0") -> Iterator[bytes]:
        """The output, record by record. Git is stopped if the reader stops."""
        with self.start(*args) as (_, stdout):
            partial = bytearray()
            while chunk := stdout.read(1 << 16):
                *whole, rest = chunk.split(end)
                if whole:
                    whole[0], partial = bytes(partial) + whole[0], bytearray()
                    yield from whole
                partial += rest
                if len(partial) > MAX_OUTPUT:
                    raise GitError(f"git {args[0]} printed a line of more than {MAX_OUTPUT >> 20} MB: split it.")

    @contextmanager
    def start(
        self, *args: str, stdin: bytes | IO[bytes] = b"", ok: Container[int] = (0,)
    ) -> Iterator[tuple["subprocess.Popen[bytes]", IO[bytes]]]:
        # Files and not pipes, so that neither side can block on the other.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            if isinstance(stdin, bytes):
                given.write(stdin)
                given.seek(0)
                stdin = given
            with self._spawn(args, stdin, errors) as process, _deadline(process, self.timeout) as expired:
                assert process.stdout is not None
                yield process, process.stdout
            if expired.is_set():
                raise GitError(f"git {args[0]} was stopped after {self.timeout:g} s without finishing.")
            if process.returncode not in ok:
                errors.seek(0)
                said = _one_line(errors.read(1 << 14)) or f"exit status {process.returncode}"
                raise GitError(f"git {args[0]} failed: {said}", gave_up=process.returncode > 0)

    def _spawn(self, args: Sequence[str], stdin: IO[bytes], errors: IO[bytes]) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                self.argv(args),
                env=self.env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=self.holding,
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"Cannot start git ({error}). Install git 2.38 or newer.") from error


@contextmanager
def _deadline(process: "subprocess.Popen[bytes]", seconds: float) -> Iterator[threading.Event]:
    """Wait for the process, and end it with its children if time runs out or the block fails."""
    expired = threading.Event()

    def stop() -> None:
        expired.set()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

    timer = threading.Timer(seconds, stop)
    timer.daemon = True
    timer.start()
    try:
        yield expired
        process.wait()
    finally:
        timer.cancel()
        if process.returncode is None:
            stop()
