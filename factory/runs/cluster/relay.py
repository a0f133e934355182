"""A run's process when its job is done on a worker: it stands where the supervisor would, and passes everything on."""

import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from factory.domain import facts, ids
from factory.domain.errors import FactoryError
from factory.domain.run import Run, Worker
from factory.domain.task import Task
from factory.git import bundle as bundles
from factory.host.nomad import shapes
from factory.host.nomad.api import Nomad, Unanswered
from factory.runs import assembly, cleaner
from factory.runs.cluster import parcel, placement, protocol
from factory.runs.cluster.line import Line
from factory.runs.cluster.mirror import Mirror
from factory.runs.cluster.protocol import Assignment, Greeting
from factory.runs.jobs import AgentJob, Job, Listener, Report
from factory.runs.local import LocalWorld
from factory.runs.supervisor.ending import Stop
from factory.runs.supervisor.output import BUNDLE, cleaned
from factory.store import Store

SHUNNED = 120
"""Seconds for which a worker that could not start an agent is passed over."""


class Relay:
    def __init__(self, store: Store, world: LocalWorld, run: Run, listener: Listener) -> None:
        assert run.project
        self._store, self._config, self._run, self._listener = store, world.config, run, listener
        self._project, self._folder = run.project, world.home.run(run.id)
        repository = world.repository(run.project)
        self._clone, self._secrets = repository.clone, repository.secrets
        self._mirror, self._stop = Mirror(self._folder, listener, self._secrets), Stop()
        self._coordinator = store.value("select hash from events where seq = 1")[:8]
        self._prefix = f"factory-{self._coordinator}-"
        self._hidden = tuple(map(str, assembly.site(world, run.project, run.holder, run.id).hidden))
        self._earlier = _earlier_runs(store, run)
        self._last_worker = next((each.worker for each in reversed(self._earlier) if not _never_began(each)), None)
        self._worker: Worker | None = None

    def report(self, job: Job) -> Report:
        """Never raises."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._stop.on_signals():
            try:
                report = self._relay(job)
            except Exception as error:
                report = Report(*self._stop.explain(error), session=self._mirror.progress.latest.session)
        if report.ending == "stopped" and not self._stop.requested:  # By a drain, say. It counts toward the cap.
            report = replace(report, ending="lost")
        detail = f"On {self._worker.name}: {report.detail}" if self._worker and report.detail else report.detail
        return cleaned(replace(report, detail=detail, usage=self._mirror.at_least_as_seen(report.usage)), self._secrets)

    def _relay(self, job: Job) -> Report:
        request = self._request()
        with closing(Nomad(self._config.nomad_address)) as nomad:
            self._cancel_orphans(nomad)
            with placement.placed(nomad, request, self._stop, self._mirror.tell) as allocation:
                line = Line(nomad, request.id, allocation, self._stop)
                self._worker = line.worker
                self._store.append(self._run.about, facts.Placed(line.worker))
                self._mirror.tell(f"starting on {line.worker.name}")
                leftovers = self._send(line, job, line.greeting())
                self._follow(line)
                return self._collect(line, leftovers)

    def _request(self) -> placement.Request:
        limits, last = self._config.limits, self._last_worker
        return placement.Request(
            self._prefix + self._run.id,
            (self._coordinator, self._project, self._run.id),
            limits.run_memory_mb,
            patience=60 * limits.run_minutes / 2,  # The wait is not the agent's doing, so it must not end in overtime.
            rather=last.node if last else None,
            avoid=_unfit_nodes(self._store),
        )

    def _cancel_orphans(self, nomad: Nomad) -> None:
        """Jobs whose relay was killed. One of them may be in the workspace that this run needs."""
        with suppress(Unanswered):
            jobs = nomad.get("jobs", list[shapes.Job], prefix=self._prefix)  # Before the log: a job follows its run.
            for id in {job.id for job in jobs} - {self._prefix + run.id for run in self._store.active_runs()}:
                placement.cancel(nomad, id)

    def _send(self, line: Line, job: Job, theirs: Greeting) -> Iterable[str]:
        """Returns the workspaces that the worker is told to clear."""
        holder = self._run.holder
        if isinstance(job, AgentJob) and not (line.worker == self._last_worker and holder in theirs.workspaces):
            job = replace(job, session=None)
        leftovers = {spare: self._saved_up_to(spare) for spare in sorted(theirs.workspaces - self._wanted(line.worker))}
        assignment = Assignment(job, holder, self._clone.shallow(), leftovers, self._hidden)
        with tempfile.TemporaryFile(dir=self._folder) as file, ThreadPoolExecutor(1) as aside:
            packing = aside.submit(parcel.pack, self._clone, self._run, assignment, theirs, file)
            while wait([packing], timeout=1).not_done:  # A long history can take longer than the worker's lease.
                line.look()
            packing.result()
            self._stop.check()
            line.put(protocol.PARCEL, file)
        return leftovers

    def _wanted(self, worker: Worker) -> set[str]:
        """After a restore, an id may be used again: a workspace that the log knows nothing of is another task's."""
        wanted = cleaner.wanted(self._store)
        if not any(each.worker == worker for each in self._earlier):
            wanted.discard(self._run.holder)
        return wanted

    def _saved_up_to(self, holder: str) -> str | None:
        if ids.kind_of(holder) != "task":
            return None
        task = self._store.views.get(Task, holder)
        return task.commit if task and task.commit and task.project == self._project else self._run.order.base

    def _follow(self, line: Line) -> None:
        told, stopping = 0, False
        while protocol.REPORT not in line.look():
            self._mirror.catch_up(line)
            for message in self._listener.messages():
                line.put(protocol.MESSAGE.format(told), message.encode())
                told += 1
            if self._stop.requested and not stopping:
                line.ask_to_stop()
                stopping = True
            line.pause()
        line.look()  # A listing is not atomic, so only the next one is sure to have everything.
        self._mirror.catch_up(line)

    def _collect(self, line: Line, leftovers: Iterable[str]) -> Report:
        if self._run.role == "coder":
            self._download(line, BUNDLE)
        for holder in leftovers:
            with suppress(FactoryError):  # The worker keeps it too.
                if bundle := self._download(line, protocol.SALVAGE.format(holder)):
                    self._clone.receive(bundle, holder, f"{self._run.id}-cleared")
                    bundle.unlink()
        return line.record(protocol.REPORT, Report)

    def _download(self, line: Line, name: str) -> Path | None:
        if name not in line.files:
            return None
        with (draft := self._folder / "download").open("wb") as file:
            file.writelines(line.whole(name, bundles.MAX_BYTES))
        return draft.replace(self._folder / name)


def _earlier_runs(store: Store, run: Run) -> list[Run]:
    """Those of a coder or a boss that had a worker. Its workspace and its conversation are where it last worked."""
    if run.holder == run.id:
        return []
    earlier = store.views.where(Run, f"{'task' if run.task else 'goal'} = ? and +role = ?", run.holder, run.role)
    return [each for each in earlier if each.worker]


def _never_began(run: Run) -> bool:
    return run.outcome == "fault" and not run.usage.tokens


def _unfit_nodes(store: Store) -> tuple[str, ...]:
    """A broken worker is always the one with room, so it would be given every task's retries."""
    recent = sorted(store.views.where(Run, "ended > ?", store.clock() - SHUNNED), key=lambda run: run.ended or 0)
    latest = {run.worker.node: run for run in recent if run.worker}
    return tuple(node for node, run in latest.items() if _never_began(run))
