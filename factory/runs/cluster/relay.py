"""A run's process when its job is done on a worker: it stands where the supervisor would, and passes everything on."""

import tempfile
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import takewhile
from pathlib import Path
from time import sleep

from msgspec.structs import replace

from factory.domain import facts, ids
from factory.domain.errors import FactoryError
from factory.domain.run import Run, Worker
from factory.domain.task import Task
from factory.git import bundle as bundles
from factory.host.nomad import shapes
from factory.host.nomad.api import Nomad, Unanswered
from factory.runs import cleaner
from factory.runs.cluster import parcel, placement, protocol
from factory.runs.cluster.line import POLL, Line
from factory.runs.cluster.mirror import Mirror
from factory.runs.cluster.protocol import Greeting
from factory.runs.jobs import AgentJob, Job, Listener, Report
from factory.runs.local import LocalWorld
from factory.runs.supervisor.ending import Stop
from factory.runs.supervisor.output import BUNDLE, cleaned
from factory.store import Store


class Relay:
    def __init__(self, store: Store, world: LocalWorld, run: Run, listener: Listener) -> None:
        assert run.project
        self._store, self._config, self._run, self._listener = store, world.config, run, listener
        self._project, self._folder = run.project, world.home.run(run.id)
        repository = world.repository(run.project)
        self._clone, self._secrets = repository.clone, repository.secrets
        self._mirror, self._stop = Mirror(self._folder, listener, self._secrets), Stop()
        self._coordinator = store.value("select hash from events where seq = 1")[:8]
        self._worker: Worker | None = None
        siblings = store.views.where(Run, "task = ?" if run.task else "goal = ? and +task is null", run.about.subject)
        self._earlier = [each for each in reversed(siblings) if each.worker and each.ended]
        """This work's runs on workers, newest first."""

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
        run, limits, last = self._run, self._config.limits, self._last_worker()
        unfit = takewhile(lambda each: each.outcome == "fault" and not each.usage.tokens, self._earlier)
        return placement.Request(
            f"factory-{self._coordinator}-{run.id}",
            (self._coordinator, self._project, run.id),
            limits.run_memory_mb,
            patience=60 * limits.run_minutes / 2,  # The wait is not the agent's doing, so it must not end in overtime.
            rather=last.node if last else None,
            avoid=tuple(sorted({each.worker.node for each in unfit if each.worker})),
        )

    def _last_worker(self) -> Worker | None:
        """Where the coder's or the boss's workspace and conversation are."""
        return next((each.worker for each in self._earlier if each.holder == self._run.holder), None)

    def _cancel_orphans(self, nomad: Nomad) -> None:
        """Jobs whose relay was killed. One of them may be in the workspace that this run needs."""
        prefix = f"factory-{self._coordinator}-"
        with suppress(Unanswered):
            jobs = nomad.get("jobs", list[shapes.Job], prefix=prefix)  # Before the log: a job follows its run.
            for id in {job.id for job in jobs} - {prefix + run.id for run in self._store.active_runs()}:
                placement.cancel(nomad, id)

    def _send(self, line: Line, job: Job, theirs: Greeting) -> Iterable[str]:
        """Returns the workspaces that the worker is told to clear."""
        at_home = line.worker == self._last_worker() and self._run.holder in theirs.workspaces
        if isinstance(job, AgentJob) and not at_home:
            job = replace(job, session=None, source=replace(job.source, commit=self._latest_commit(job)))
        spare = sorted(theirs.workspaces - cleaner.wanted(self._store))
        leftovers = {holder: self._saved_up_to(holder) for holder in spare}
        with tempfile.TemporaryFile(dir=self._folder) as file:
            parcel.pack(self._clone, self._run, job, leftovers, theirs, file)
            line.put(protocol.PARCEL, file)
        return leftovers

    def _latest_commit(self, job: AgentJob) -> str:
        """A coder that was cut short on another machine has commits that are saved, but not yet the task's."""
        run = self._run
        if run.role != "coder" or not run.task:
            return job.source.commit
        task = self._store.task(run.task)
        head = next(filter(None, (self._clone.saved_head(task.id, each) for each in reversed(task.authors))), None)
        return head if head and (not task.commit or self._clone.contains(task.commit, head)) else job.source.commit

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
            sleep(POLL)
        line.look()  # A listing is not atomic, so only the next one is sure to have everything.
        self._mirror.catch_up(line)

    def _collect(self, line: Line, leftovers: Iterable[str]) -> Report:
        if self._run.role == "coder":
            self._download(line, BUNDLE)
        for holder in leftovers:
            with suppress(FactoryError):  # The worker keeps it too.
                if bundle := self._download(line, protocol.SALVAGE.format(holder)):
                    self._clone.receive(bundle, holder, self._run.id)
                    bundle.unlink()
        return line.record(protocol.REPORT, Report)

    def _download(self, line: Line, name: str) -> Path | None:
        if name not in line.files:
            return None
        with (draft := self._folder / "download").open("wb") as file:
            file.writelines(line.whole(name, bundles.MAX_BYTES))
        return draft.replace(self._folder / name)
