"""One run from start to end: claim it, do its job, record what came of it, and wake the tick."""

import signal
import time
import traceback
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec.structs import replace

from factory.domain import facts
from factory.domain.change import Change
from factory.domain.config import AgentRole
from factory.domain.errors import BadInput, FactoryError
from factory.domain.run import CHECKS, Run, is_agent
from factory.domain.work import OWNER, Message
from factory.host import processes
from factory.host.home import Home
from factory.host.locks import held
from factory.host.wake import wake
from factory.runs import assembly, recorder, supervisor
from factory.runs.jobs import Job, Listener, Report
from factory.runs.local import LocalWorld
from factory.runs.supervisor.ending import describe
from factory.runs.supervisor.files import remove
from factory.runs.supervisor.output import BUNDLE
from factory.store import Store

if TYPE_CHECKING:
    from factory.domain.results import Result

NAP = 60
"""Seconds. A smaller jump of the clock is taken for a correction."""


class Done(NamedTuple):
    report: Report
    result: "Result | None" = None
    change: Change | None = None


def main(home: Home, id: str) -> None:
    store = Store.open(home.database)
    if run := recorder.claim(store, id, processes.current()):
        perform(store, home, run)


def perform(store: Store, home: Home, run: Run) -> None:
    with held(home.lock(run.holder), wait=True):
        asleep = _time_asleep()
        try:
            done = _do(store, LocalWorld(home), run)
        except Exception as error:
            if not isinstance(error, FactoryError):
                traceback.print_exc()
            done = Done(Report("fault", describe(error)))
        done = done._replace(report=replace(done.report, slept=_time_asleep() - asleep > NAP))
        previous = signal.signal(signal.SIGTERM, signal.SIG_IGN)  # What is left is quick, and has been paid for.
        recorder.record(store, run.id, *done)
        wake(home)
        signal.signal(signal.SIGTERM, previous)
        if run.holder == run.id:
            remove(home.workspace(run.holder))
            home.lock(run.holder).unlink()


def _time_asleep() -> float:
    """Since some fixed moment. The monotonic clock stands still while the machine is suspended."""
    return time.time() - time.monotonic()


def _do(store: Store, world: LocalWorld, run: Run) -> Done:
    if is_agent(run.role):
        return _agent(store, world, run, run.role)
    if run.role in CHECKS:
        return Done(_supervise(store, world, run, assembly.check_job(store, world, run), _Listener(store, run)))
    from factory.runs import chores

    chores.do(store, world, run)
    return Done(Report("done"))


def _supervise(store: Store, world: LocalWorld, run: Run, job: Job, listener: Listener) -> Report:
    if world.config.launcher == "nomad":
        from factory.runs.cluster.relay import Relay

        return Relay(store, world, run, listener).report(job)
    return supervisor.do(job, assembly.site(world, run.project or "", run.holder, run.id), listener)


def _agent(store: Store, world: LocalWorld, run: Run, role: AgentRole) -> Done:
    """Whatever comes back is verified here again, as if the supervisor were a stranger."""
    from factory.domain import results

    with store.reading():
        job, listener = assembly.agent_job(store, world, run, role), _Listener(store, run)
    (folder := world.home.run(run.id)).mkdir(parents=True, exist_ok=True)
    (folder / "packet.json").write_bytes(msgspec.json.encode(job.packet))
    report = _supervise(store, world, run, job, listener)
    try:
        change = _take_work(store, world, run, report) if role == "coder" else None
    except Exception as error:
        return Done(replace(report, ending="fault", detail=describe(error)))
    try:
        return Done(report, results.parse(job.packet, report.result) if report.ending == "done" else None, change)
    except BadInput as flaw:
        return Done(replace(report, ending="invalid", detail=str(flaw)))


def _take_work(store: Store, world: LocalWorld, run: Run, report: Report) -> Change | None:
    task = store.task(run.about.subject)
    repository, bundle = world.repository(task.project), world.home.run(run.id) / BUNDLE
    if bundle.exists():
        repository.clone.receive(bundle, task.id, run.id)
        bundle.unlink()
    if report.ending != "done" or not report.head or not run.order.base:
        return None
    return repository.adopt(task, run.order.base, report.head, store.project(task.project).policy.check)


class _Listener:
    def __init__(self, store: Store, run: Run) -> None:
        self._store, self._run = store, run
        self._heard = len(self._said())

    def denied(self, tool: str, call: str, reason: str) -> None:
        self._store.append(self._run.about, facts.Denied(tool, call, reason))

    def messages(self) -> Sequence[str]:
        new = self._said()[self._heard :]
        self._heard += len(new)
        return [message.text for message in new if message.sender == OWNER]

    def _said(self) -> Sequence[Message]:
        return self._store.work(self._run.about.subject).messages if is_agent(self._run.role) else ()
