"""`factory-worker`: what Nomad starts on a worker to do one job. It knows neither the log nor Nomad's API."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from factory import runtimes
from factory.domain.errors import FactoryError
from factory.git import transfer
from factory.git.attachments import LFS_STORE
from factory.git.clone import Clone
from factory.host import atomic, sandbox
from factory.host.home import Home
from factory.host.interpreter import collect_rarely
from factory.host.locks import held
from factory.runs import supervisor
from factory.runs.cluster import protocol
from factory.runs.cluster.protocol import Assignment, Denial, Greeting, Inspection
from factory.runs.jobs import Report, Site
from factory.runs.supervisor.ending import POLL, describe
from factory.runs.supervisor.files import renew
from factory.runs.supervisor.output import BUNDLE
from factory.runs.supervisor.workspace import discard, salvage


def main() -> None:
    if not (folder := os.environ.get("NOMAD_TASK_DIR")):
        sys.exit(f"factory-worker {protocol.release()}: Nomad starts this program; see docs/scaling.md")
    collect_rarely()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    mailbox = Mailbox(Path(folder))
    threading.Thread(target=_stop_when_forgotten, args=(mailbox,), daemon=True).start()
    report = _report(mailbox, sys.argv[1:])
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if not mailbox.has_sent(protocol.REPORT):
        mailbox.send(protocol.REPORT, report)
    # Nomad may delete a finished task's files at once. The relay cancels the job when it has them.
    mailbox.wait_until_forgotten()


def _stop_when_forgotten(mailbox: "Mailbox") -> None:
    """A task outlives its relay, and even Nomad's own client. No agent may go on spending for nobody."""
    mailbox.wait_until_forgotten()
    os.kill(os.getpid(), signal.SIGTERM)


def _report(mailbox: "Mailbox", arguments: Sequence[str]) -> Report:
    # A client that is back before it was missed starts its tasks again, whatever their restart policy.
    if mailbox.has_sent(protocol.GREETING):
        return Report("lost", "The worker restarted in mid-run.")
    try:
        return Visit(mailbox, *arguments).report() if arguments else _inspect(mailbox)
    except Exception as error:
        return Report("fault", describe(error))


class Mailbox:
    """The worker's end. It is also the `Listener` of its job."""

    def __init__(self, folder: Path) -> None:
        self.inbox, self.outbox = folder / protocol.INBOX, folder / protocol.OUTBOX
        self.allocations = folder.parents[2]
        """Nomad's folder for all of this worker's jobs."""
        self._heard = 0
        for each in (self.inbox, self.outbox):
            each.mkdir(mode=0o700, exist_ok=True)

    def send(self, name: str, record: Greeting | Report) -> None:
        atomic.write(self.outbox / name, msgspec.json.encode(record))

    def has_sent(self, name: str) -> bool:
        return (self.outbox / name).exists()

    def wait_for(self, name: str) -> Path:
        while not (self.inbox / name).exists():
            time.sleep(POLL)
        return self.inbox / name

    def denied(self, tool: str, call: str, reason: str) -> None:
        with (self.outbox / protocol.DENIALS).open("ab") as file:
            file.write(msgspec.json.encode(Denial(tool, call, reason)) + b"\n")

    def messages(self) -> Sequence[str]:
        new = []
        while (path := self.inbox / protocol.MESSAGE.format(self._heard)).exists():
            new.append(path.read_text(encoding="utf-8"))
            self._heard += 1
        return new

    def wait_until_forgotten(self) -> None:
        """Until the inbox has been still for a whole lease."""
        latest, since = 0, time.monotonic()
        while time.monotonic() - since < protocol.LEASE:
            time.sleep(protocol.LEASE / 30)
            with suppress(FileNotFoundError):  # A draft got its name meanwhile.
                if (newest := max((path.stat().st_mtime_ns for path in self.inbox.iterdir()), default=0)) != latest:
                    latest, since = newest, time.monotonic()


def _inspect(mailbox: Mailbox) -> Report:
    mailbox.send(protocol.GREETING, Greeting(protocol.release()))
    inspection = msgspec.json.decode(mailbox.wait_for(protocol.INSPECTION).read_bytes(), type=Inspection)
    if inspection.sandboxed:
        sandbox.probe()
    for runtime in inspection.runtimes:
        runtimes.check_ready(runtime)
    return Report("done")


class Visit:
    """One run's job, in a home that keeps the project's clone, cache and workspaces from one run to the next."""

    def __init__(self, mailbox: Mailbox, coordinator: str, project: str, run: str) -> None:
        self._own = Home.locate()
        self._own.create()
        self._home = Home(self._own.root / "coordinators" / coordinator / project)
        self._mailbox, self._project, self._run = mailbox, project, run
        self._clone = Clone(self._home.clone(project))
        self._parcel = self._home.workspace(run) / "parcel"

    def report(self) -> Report:
        try:
            with held(self._home.lock(self._run), wait=True):
                return self._do(self._receive())
        finally:
            discard(self._home, self._run)

    def _receive(self) -> Assignment:
        lfs = self._clone.objects / LFS_STORE
        with ExitStack() as turn:
            turn.enter_context(self._clone.locked("receive"))
            if tips := transfer.tips(self._clone):
                turn.close()  # Only a project's first runs take turns, so that its history is sent once.
            stored = frozenset(path.name for path in lfs.glob("*"))
            greeting = Greeting(protocol.release(), frozenset(tips), stored, frozenset(self._home.workspaces))
            self._mailbox.send(protocol.GREETING, greeting)
            assignment = self._open(self._mailbox.wait_for(protocol.PARCEL))
            for path in (self._parcel / protocol.LFS).glob("*"):
                lfs.mkdir(exist_ok=True)
                path.replace(lfs / path.name)
            transfer.unpack(self._clone, self._parcel / protocol.OBJECTS, assignment.shallow)
        return assignment

    def _open(self, parcel: Path) -> Assignment:
        renew(self._home.workspace(self._run))  # A coordinator that was restored from a backup may use an id again.
        self._parcel.mkdir()
        argv = ["tar", "--no-same-owner", "-C", str(self._parcel), "-xf", str(parcel)]
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace")
        parcel.unlink()
        if done.returncode:
            raise FactoryError(f"{done.stderr.splitlines()[0]}. Check the free space in {self._own.root}.")
        assignment = msgspec.json.decode((self._parcel / protocol.ASSIGNMENT).read_bytes(), type=Assignment)
        return assignment.with_repo(str(self._parcel / protocol.COPIES))

    def _do(self, assignment: Assignment) -> Report:
        self._tidy(assignment)
        holder = assignment.holder
        with ExitStack() as stack:
            if holder != self._run:
                stack.enter_context(held(self._home.lock(holder), wait=True))
            return supervisor.do(assignment.job, self._site(holder, assignment), self._mailbox)

    def _tidy(self, assignment: Assignment) -> None:
        if assignment.leftovers:
            sandbox.sweep()
        for holder, commit in assignment.leftovers.items():
            save = partial(self._save, holder, commit, assignment) if commit else None
            with suppress(FactoryError, OSError):  # It stays, and is offered again with the next job.
                discard(self._home, holder, save)

    def _save(self, task: str, commit: str, assignment: Assignment) -> None:
        """What a lost run left goes under a ref here, and to the coordinator with this run's report."""
        site = self._site(task, assignment)._replace(output=self._parcel / task)
        salvage(replace(assignment.job.source, commit=commit), site)
        if (bundle := site.output / BUNDLE).exists():
            self._clone.receive(bundle, task, self._run)
            shutil.move(bundle, self._mailbox.outbox / protocol.SALVAGE.format(task))

    def _site(self, holder: str, assignment: Assignment) -> Site:
        home, mailbox = self._home, self._mailbox
        hidden = (self._own.root, mailbox.allocations, *map(Path, assignment.hidden))
        return Site(self._clone.objects, home.workspace(holder), mailbox.outbox, home.cache(self._project), hidden)
