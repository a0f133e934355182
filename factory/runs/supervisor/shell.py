"""Runs one of the project's commands to its end, and says how that went."""

import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from factory.domain.checks import Step
from factory.domain.errors import FactoryError
from factory.domain.text import shorten
from factory.host.sandbox import SERVICES_FAILED, Box
from factory.runs.supervisor import files
from factory.runs.supervisor.counts import Tally
from factory.runs.supervisor.ending import DISK_FULL, POLL, Stop
from factory.runs.supervisor.output import LOG, Ends, ProgressFile, clean
from factory.runs.supervisor.workspace import Workspace

Kind = Literal["setup", "services", "check", "proof"]

MAX_TAIL = 4000
"""Bytes."""
_NO_ROOM = 1 << 20
_LITTLE_ROOM = 1 << 30
"""A tool that fills the disk often tidies up before it exits."""
_PIPE_CAPACITY = 1 << 20


class Shell(NamedTuple):
    patience: float
    known: Sequence[str]
    stop: Stop
    progress: ProgressFile

    def run(self, workspace: Workspace, box: Box, kind: Kind, command: str) -> Step:
        """A failure of the machine raises: it says nothing about the code."""
        self.stop.check()
        title = clean(command, self.known)
        self.progress.update(activity=f"{kind}: {shorten(title, 200)}")
        self.progress.flush()
        ends, tally, started = Ends(), Tally(), time.monotonic()
        with (workspace.site.output / LOG).open("a", encoding="utf-8") as log:
            print(f"$ {title}", file=log, flush=True)
            listeners = [ends.feed, tally.feed] if kind in ("check", "proof") else [ends.feed]
            code, timed_out = self._execute(box.argv([_shell(), "-c", command]), listeners)
            workspace.sweep()
            output, seconds = clean(ends.text(), self.known), round(time.monotonic() - started, 3)
            print(output, f"[{'stopped' if timed_out else f'exit {code}'} after {seconds:.1f} s]\n", sep="\n", file=log)
        self.stop.check()
        step = Step(kind, command, code, seconds, tally.total(), timed_out)
        if step.passed:
            return step
        if code and _is_full(workspace, output):
            raise FactoryError(DISK_FULL)
        tail = output.encode()[-MAX_TAIL:].decode(errors="ignore")
        return Step(kind, command, code, seconds, step.tests, timed_out, tail)

    def run_with_services(self, workspace: Workspace, box: Box, kind: Kind, command: str, services: str) -> Step:
        """Services start anew for each command, with an empty /tmp. If they fail, the step is theirs."""
        files.renew(workspace.tmp)
        step = self.run(workspace, box, kind, command)
        if step.exit_code == SERVICES_FAILED and _services_failed(step):
            return Step("services", services, step.exit_code, step.seconds, tail=step.tail)
        return step

    def _execute(self, argv: list[str], listeners: Sequence[Callable[[bytes], None]]) -> tuple[int, bool]:
        deadline = time.monotonic() + self.patience
        with subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        ) as process:
            assert process.stdout is not None
            pipe = process.stdout.fileno()
            try:
                # Not until the pipe closes: a server left in the background may hold it open.
                while (running := process.poll() is None) and time.monotonic() < deadline and not self.stop.requested:
                    if not _relay(pipe, listeners, POLL):
                        with suppress(subprocess.TimeoutExpired):
                            process.wait(POLL)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
            _relay(pipe, listeners, 0)
        return (process.returncode if process.returncode >= 0 else 128 - process.returncode), running


def _relay(pipe: int, listeners: Sequence[Callable[[bytes], None]], wait: float) -> bool:
    """Pass on what the pipe holds. False once it has closed."""
    if not select.select([pipe], [], [], wait)[0]:
        return True
    chunk = os.read(pipe, _PIPE_CAPACITY)
    for listener in listeners:
        listener(chunk)
    return bool(chunk)


def _shell() -> str:
    """Owners write their commands at a bash prompt, `source` and all."""
    return shutil.which("bash", path=os.defpath) or "/bin/sh"


def _services_failed(step: Step) -> bool:
    """The sandbox says so before their output. A full tail may have lost that line."""
    return "`services` command failed" in step.tail or len(step.tail.encode()) > MAX_TAIL - 4


def _is_full(workspace: Workspace, output: str) -> bool:
    complained = "no space left on device" in output.lower()
    return shutil.disk_usage(workspace.root).free < (_LITTLE_ROOM if complained else _NO_ROOM)
