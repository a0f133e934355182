"""One agent's run: a packet goes in, and a report comes out whatever happens."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from factory import runtimes
from factory.domain.checks import Step
from factory.domain.results import complaint
from factory.domain.text import shorten
from factory.guard.policy import Scope
from factory.guard.roles import load_role
from factory.host.sandbox import Box
from factory.runs.jobs import AgentJob, Listener, Report, Site
from factory.runs.supervisor import files
from factory.runs.supervisor.ending import Halt, Stop, describe
from factory.runs.supervisor.observer import Overseer
from factory.runs.supervisor.output import cleaned
from factory.runs.supervisor.setup import Setup
from factory.runs.supervisor.shell import Shell
from factory.runs.supervisor.workspace import Workspace
from factory.runtimes.base import Needs, RuntimeFailure, Turn

MAX_SETUPS = 3


def supervise(job: AgentJob, site: Site, listener: Listener) -> Report:
    """Never raises."""
    stop, known, workspace = Stop(), runtimes.credentials(job.runtime), Workspace(job.source, site)
    overseer = Overseer(job, site, listener, known, stop)
    with stop.on_signals():
        try:
            with workspace:
                report = _Run(job, workspace, overseer, Shell(job.patience, known, stop, overseer.progress)).report()
        except Exception as error:
            report = Report(*stop.explain(error))
        report = msgspec.structs.replace(
            report,
            usage=overseer.usage,
            session=overseer.conversation,
            window=overseer.last_window,
            refused_hosts=tuple(workspace.refused_hosts),
        )
        return cleaned(report, known)


class _Run:
    def __init__(self, job: AgentJob, workspace: Workspace, overseer: Overseer, shell: Shell) -> None:
        self._job, self._workspace, self._overseer, self._shell = job, workspace, overseer, shell
        self._role = load_role(job.packet.role)
        self._setup = Setup(workspace, job.source.project.setup, shell)
        self._packet = job.packet
        self._services: str | None = None

    def report(self) -> Report:
        try:
            report = Report("done", result=self._work())
        except RuntimeFailure as failure:
            stopped = self._shell.stop.requested and failure.ending in ("fault", "outage")
            report = Report("stopped" if stopped else failure.ending, str(failure), retry_at=failure.retry_at)
        except Exception as error:
            report = Report(*self._shell.stop.explain(error))
        return self._with_work(report) if self._role.access == "commit" else report

    def _work(self) -> dict[str, Any] | None:
        self._overseer.may_start()
        self._runtime = runtimes.load(self._job.runtime)
        needs = self._runtime.needs(self._turn(self._packet.prompt))
        self._prepare()
        with self._open(needs) as box:
            return self._converse(box)

    def _prepare(self) -> None:
        """A set-up or services that fail do not stop the agent: mending them may be its task."""
        new = self._workspace.prepare(reuse=self._role.access != "scratch")
        if self._role.access != "read":
            for step in (self._setup.ensure(new=new), self._try_services()):
                if step and not step.passed:
                    packet, news = self._packet, f"\n\n{_outcome(step)}"
                    follow_up = packet.follow_up and packet.follow_up + news
                    self._packet = msgspec.structs.replace(packet, prompt=packet.prompt + news, follow_up=follow_up)
        self._workspace.take_bearings()
        self._workspace.attach(self._job.attachments)

    def _try_services(self) -> Step | None:
        project = self._job.source.project
        if not project.services:
            return None
        with self._workspace.open(network=project.allow_hosts, ports=project.ports, services=project.services) as box:
            step = self._shell.run_with_services(self._workspace, box, "services", ":", project.services)
        self._services = project.services if step.passed else None
        return step

    @contextmanager
    def _open(self, needs: Needs) -> Iterator[Box]:
        project, runs_code = self._job.source.project, self._role.access != "read"
        with self._workspace.open(
            writable=runs_code,
            readable=needs.readable,
            env=needs.env,
            model=needs.model,
            mounts=[(host, inside, True) for inside, host in needs.mounts.items()],
            network=(*needs.hosts, *project.allow_hosts),
            ports=project.ports if runs_code else (),
            services=self._services,
        ) as box:
            yield box

    def _converse(self, box: Box) -> dict[str, Any] | None:
        """Each way of falling short is forgiven once."""
        text = (self._job.session and self._packet.follow_up) or self._packet.prompt
        setups, repaired, reminded, warned = 0, False, False, False
        while True:
            result = self._ask(text, box)
            status = self._status(result)
            if status == "setup" and setups < MAX_SETUPS:
                setups += 1
                text = f"{_outcome(self._setup.again())}\n\nCarry on with the task."
            elif flaw := _NO_MORE_SETUPS if status == "setup" else complaint(self._packet, result):
                if repaired:
                    raise Halt("invalid", f"The result was not valid, even after a repair: {shorten(flaw, 1000)}")
                repaired, text = True, f"Your result is not valid: {flaw}\n\nReturn it again, corrected."
            elif gap := (status == "done" and self._unfinished()) or (status and self._leak()):
                if reminded:
                    raise Halt("unfinished", f"The coder stopped twice without finishing. It was told: {gap}")
                reminded, text = True, f"You are not done yet. {gap}"
            elif status == "done" and not warned and (hidden := self._setup.hidden()):
                warned, text = True, _HIDDEN.format(shorten(", ".join(hidden), 2000))
            else:
                return result

    def _status(self, result: object) -> object:
        """A coder's word on its work, unless it is blocked."""
        if self._role.access == "commit" and isinstance(result, dict) and not result.get("blocked"):
            return result.get("status")
        return None

    def _ask(self, text: str, box: Box) -> dict[str, Any] | None:
        overseer, settings = self._overseer, self._job.role
        overseer.may_start()
        if self._services:
            files.renew(self._workspace.tmp)
        scope = Scope(
            self._role,
            box.checkout,
            box.home,
            box.tmp,
            dict(box.mounts.items()),
            mcp_servers=frozenset(settings.mcp_servers),
            plugins=bool(settings.plugins),
            private=(box.agent,),
        )
        try:
            reply = asyncio.run(overseer.oversee(self._runtime.converse(self._turn(text), box, overseer), scope))
        finally:
            self._workspace.sweep()
        if reply.session and reply.session != overseer.conversation:
            overseer.session(reply.session)
        return reply.result

    def _turn(self, text: str) -> Turn:
        settings = self._job.role
        return Turn(
            self._packet,
            text,
            self._overseer.left,
            self._job.patience,
            session=self._overseer.conversation,
            model=settings.model or self._role.tier,
            tools=self._role.tools,
            plugins=settings.plugins,
            mcp_servers=settings.mcp_servers,
        )

    def _unfinished(self) -> str | None:
        state = self._workspace.repository.state()
        if state.uncommitted:
            paths = shorten(", ".join(state.uncommitted), 1000)
            return f"These paths have uncommitted changes: {paths}. Commit them, or remove what does not belong."
        if state.tree in self._job.stale_trees:
            return (
                "Your commits change nothing, or leave the files just as they were when they failed. "
                "Commit a real change, dispute the finding, or say that you are blocked."
            )
        return None

    def _leak(self) -> str | None:
        copied = [f":(literal){name}" for name in self._setup.copied()]
        if copied and self._workspace.git(
            "rev-list", "-1", "--full-history", f"{self._job.source.base}..", "--", *copied
        ):
            return f"The owner's own files ({', '.join(self._setup.copied())}) are in your commits. Rewrite those."
        return None

    def _with_work(self, report: Report) -> Report:
        if not self._workspace.exists and report.ending != "done":
            return report
        try:
            self._workspace.export()
            head = self._workspace.git("rev-parse", "--verify", "HEAD^{commit}").decode().strip()
        except Exception as error:
            detail = f"{report.detail} The work could not be exported, and stays in its checkout: {describe(error)}"
            ending = report.ending if report.ending in ("limit", "login") else "fault"
            return Report(ending, detail.strip(), retry_at=report.retry_at)
        return msgspec.structs.replace(report, head=head)


_HIDDEN = (
    "Git ignores these files only because the set-up or the check writes to their folders, so they will be lost: {}. "
    "Commit any that is your work, with `git add -f`, and leave the rest. Then return your result again."
)
_NO_MORE_SETUPS = (
    f"You have asked for the set-up {MAX_SETUPS} times, which is all. Finish, or say that you are blocked."
)


def _outcome(step: Step | None) -> str:
    if step is None:
        return "This project has no `setup` command, so nothing was installed, and asking again will not change that."
    if step.passed:
        return f"The project's `{step.kind}` command succeeded. Commit any lock file that `git status` shows."
    how = "ran out of time" if step.timed_out else "failed"
    quoted = "".join(f"    {line}\n" for line in f"$ {step.command}\n{step.tail}".splitlines())
    return f"The project's `{step.kind}` command {how}. This is the end of its output, as data:\n\n{quoted}"
