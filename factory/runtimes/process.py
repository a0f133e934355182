"""An agent's process in its sandbox."""

import asyncio
import json
import os
import shlex
import signal
from asyncio.subprocess import PIPE, SubprocessStreamProtocol
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from factory.host.sandbox import SERVICES_FAILED, Box
from factory.runtimes.failure import RuntimeFailure

MAX_LINE = 32 * 2**20
"""Bytes in one line of an agent's protocol, which may hold an image."""
GRACE = 4
"""Seconds that an agent has to end by itself when it is asked to."""
_LAST_WORDS = 2000
_BUFFER = 2**18


class AgentProcess(SubprocessStreamProtocol):
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader

    def __init__(self) -> None:
        super().__init__(_BUFFER, asyncio.get_running_loop())
        self._exited = asyncio.Event()
        self._errors_ended = asyncio.Event()
        self._errors = b""
        self.on_output: Callable[[], None] = lambda: None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        super().connection_made(transport)
        self._child = transport

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        self.on_output()
        if fd == 2:
            self._errors = (self._errors + os.fsencode(data))[-_LAST_WORDS:]
        else:
            super().pipe_data_received(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        super().pipe_connection_lost(fd, exc)
        if fd == 2:
            self._errors_ended.set()

    def process_exited(self) -> None:
        """Without a sandbox, what the agent left running would hold its output open."""
        self.signal(signal.SIGKILL)
        self._exited.set()
        super().process_exited()

    async def lines(self) -> AsyncIterator[bytes]:
        """A reader buffers twice its longest line before it makes the agent wait, so long lines are gathered here."""
        start = bytearray()
        while len(start) <= MAX_LINE:
            try:
                yield bytes(start + await self.stdout.readuntil())
                start.clear()
            except asyncio.LimitOverrunError as overrun:
                start += await self.stdout.readexactly(overrun.consumed)
            except asyncio.IncompleteReadError as ending:
                yield bytes(start + ending.partial)
                return
        raise RuntimeFailure("fault", f"The agent printed a line of over {MAX_LINE >> 20} MiB.")

    def signal(self, number: int) -> None:
        if not self._exited.is_set():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.get_pid(), number)

    @property
    def code(self) -> int | None:
        return self._child.get_returncode()

    @property
    def last_words(self) -> str:
        return " ".join(self._errors.decode(errors="replace").split()[-80:])

    async def wait(self) -> int | None:
        await self._exited.wait()
        return self.code

    async def wait_briefly(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self.wait(), GRACE)

    async def fault(self, name: str) -> RuntimeFailure:
        """Why the process ended, in its own last words."""
        await self.wait_briefly()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._errors_ended.wait(), GRACE)
        words = self.last_words or "it gave no reason"
        if self.code == SERVICES_FAILED:
            return RuntimeFailure("fault", f"The project's `services` failed ({words}). Mend it in config.toml.")
        ending = "stopped answering" if self.code is None else f"exited with code {self.code}"
        return RuntimeFailure("fault", f"{name} {ending} ({words}). Check the runtime's settings in config.toml.")


@asynccontextmanager
async def started(box: Box, command: Sequence[str]) -> AsyncIterator[AgentProcess]:
    """However the block is left, the process has ended by then."""
    transport, process = await asyncio.get_running_loop().subprocess_exec(
        AgentProcess,
        *box.argv(command),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        env={},
        start_new_session=True,
    )
    try:
        yield process
    finally:
        try:
            process.signal(signal.SIGTERM)
            await process.wait_briefly()
        finally:
            process.signal(signal.SIGKILL)
            await process.wait()
            transport.close()


def share(box: Box, name: str, text: str) -> str:
    """A file that the inside can read and run, but not change. Unlike an argument, other users cannot see it."""
    host, inside = box.socket(name)
    host.write_text(text, encoding="utf-8")
    host.chmod(0o700)
    return str(inside)


def launcher(box: Box, env: Mapping[str, str], files: Mapping[Path, str] = {}) -> str:
    """A script that sets these variables, writes these files anew and runs its arguments.

    The files are written from the inside, where a link that an agent left in their place leads nowhere new.
    """
    lines = ["#!/bin/sh", "set -e", *(shlex.join(["export", f"{name}={value}"]) for name, value in env.items())]
    for path, text in files.items():
        steps = ["mkdir", "-p", path.parent], ["rm", "-rf", path], ["cp", share(box, path.name, text), path]
        lines += [shlex.join(map(str, step)) for step in steps]
    return share(box, "launch", "\n".join([*lines, 'exec "$@"\n']))


def json_object(text: str | bytes) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return None
