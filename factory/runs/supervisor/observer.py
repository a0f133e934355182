"""Watches an agent at work: records it, answers the guard's question, counts its cost and ends it when it must."""

import asyncio
import json
import time
from collections.abc import Coroutine, Sequence
from typing import Any

from factory.domain.text import shorten
from factory.domain.transcript import Entry
from factory.domain.usage import Allowance, Usage, Window
from factory.guard.policy import Decision, Scope, ToolCall, decide
from factory.runs.jobs import AgentJob, Listener, Site
from factory.runs.supervisor.ending import POLL, Halt, Stop, describe
from factory.runs.supervisor.output import ProgressFile, Transcript, clean, excerpt
from factory.runs.supervisor.watchdog import Watchdog
from factory.runtimes.base import Reply

MESSAGE_INTERVAL = 0.5
LAST_WORD = 1.0
"""Seconds for an agent past its allowance to hand over a result that is already paid for."""


class Overseer:
    """The `Observer` of a runtime, over all the turns of one run."""

    def __init__(self, job: AgentJob, site: Site, listener: Listener, known: Sequence[str], stop: Stop) -> None:
        self.progress = ProgressFile(site.output)
        self.usage = Usage()
        self.conversation = job.session
        self.last_window: Window | None = None
        self._job, self._listener, self._known, self._stop = job, listener, known, stop
        self._transcript = Transcript(site.output, known)
        self._watchdog = Watchdog(job.patience, time.monotonic())
        self._scope: Scope | None = None
        self._cutoff = float("inf")
        self._failure: OSError | None = None

    @property
    def left(self) -> Allowance:
        return self._job.allowance.less(self.usage)

    def may_start(self) -> None:
        self._stop.check()
        if self.left.exhausted:
            raise self._overspent()

    async def oversee(self, turn: Coroutine[Any, Any, Reply], scope: Scope) -> Reply:
        self._scope, self._watchdog = scope, Watchdog(self._job.patience, time.monotonic())
        task = asyncio.create_task(turn)
        try:
            while not (await asyncio.wait([task], timeout=POLL))[0]:
                self._look()
            return task.result()
        finally:
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    def record(self, entry: Entry) -> None:
        self._watchdog.hear(entry, time.monotonic())
        try:
            entry = self._transcript.append(entry)
        except OSError as error:
            self._failure = error
            return
        if entry.kind in ("say", "call", "denial", "notice"):
            words = " ".join(f"{entry.tool or ''} {shorten(entry.text, 200)}".split())
            self._note(activity=words)

    def stirred(self) -> None:
        self._watchdog.heard = time.monotonic()

    def session(self, session: str) -> None:
        self.conversation = session
        self._note(session=clean(session, self._known))

    def spent(self, usage: Usage) -> None:
        self.usage = (self.usage + usage.bounded()).bounded()
        self._note(usage=self.usage)
        if self.left.exhausted:
            self._cutoff = min(self._cutoff, time.monotonic() + LAST_WORD)

    def window(self, window: Window) -> None:
        self.last_window = window

    def permit(self, call: ToolCall) -> Decision:
        assert self._scope is not None
        if self.left.exhausted and call.tool != "StructuredOutput":
            self._cutoff = 0
            return Decision(False, "This run's allowance is spent.")
        decision = decide(self._scope, call)
        if not decision.allowed:
            asked = call.input.get("command") or call.input.get("file_path") or json.dumps(dict(call.input))
            self._listener.denied(
                *(excerpt(str(text), self._known, 2000) for text in (call.tool, asked, decision.reason))
            )
        return decision

    async def message(self) -> str:
        while not (messages := self._listener.messages()):
            await asyncio.sleep(MESSAGE_INTERVAL)
        return "\n\n".join(messages)

    def _note(self, **changes: Any) -> None:
        """An error must not pass through the runtime, which could take it for its own."""
        try:
            self.progress.update(**changes)
        except OSError as error:
            self._failure = error

    def _look(self) -> None:
        self._stop.check()
        if self._failure:
            raise Halt("fault", describe(self._failure))
        if time.monotonic() >= self._cutoff:
            raise self._overspent()
        if complaint := self._watchdog.complaint(time.monotonic()):
            raise Halt("stuck", f"{complaint} Its transcript shows where it stopped.")
        self.progress.catch_up()

    def _overspent(self) -> Halt:
        allowance = self._job.allowance
        return Halt(
            "overspent",
            f"The run used up its allowance of ${allowance.usd:.2f} or {allowance.tokens:,} tokens. "
            "Split the work, or raise [budget] in config.toml.",
        )
