"""One turn of an agent CLI, as its adapter reports it: what it spends, what it asks to do, and when it must stop."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Coroutine, Sequence
from typing import Any, NoReturn

from factory.domain.config import Price
from factory.domain.transcript import Entry
from factory.domain.usage import Usage
from factory.guard.policy import Decision, ToolCall
from factory.runtimes import costs
from factory.runtimes.base import Observer, Reply, RuntimeFailure, Turn
from factory.runtimes.failure import broken_guard, overspent
from factory.runtimes.refusals import Refusal

MAX_REFUSALS = 3
"""In a row. The factory backs off by itself, and holds no slot while it waits."""
LONGEST_WAIT = 30
"""Seconds that an agent may wait for a limit to reset."""
MAKE_WAY = (
    "This call did not run, because the owner has a message for you. End your turn now, and you will be given it."
)


class Watch:
    def __init__(self, turn: Turn, observer: Observer, price: Price | None, key_variable: str | None) -> None:
        self.observer, self.price = observer, price
        self.began = False
        """Whether the model has answered at all."""
        self.left = turn.allowance
        self.messages: list[str] = []
        """The owner's. These CLIs take none within a turn, so the agent is asked to end it."""
        self._key_variable = key_variable
        self._refusals: list[Refusal] = []
        self._permits = Counter[str]()
        """Allowed calls that have not run yet, by their effect."""
        self._failure: asyncio.Future[RuntimeFailure] = asyncio.get_running_loop().create_future()

    async def over(self, conversation: Coroutine[Any, Any, Reply]) -> Reply:
        """Once the agent has been stopped, no reply of its counts."""
        task, mail = asyncio.create_task(conversation), asyncio.create_task(self._collect_messages())
        try:
            ends: list[asyncio.Future[Any]] = [task, mail, self._failure]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if self._failure.done():
                raise self._failure.result()
            return (mail if mail.done() else task).result()
        finally:
            task.cancel()
            mail.cancel()
            await asyncio.gather(task, mail, return_exceptions=True)

    async def _collect_messages(self) -> NoReturn:
        while True:
            self.messages.append(await self.observer.message())

    def stop(self, failure: RuntimeFailure) -> None:
        if not self._failure.done():
            self._failure.set_result(failure)

    def hear(self, news: Usage | Refusal) -> None:
        if isinstance(news, Usage):
            usage = costs.priced(news, self.price)
            self.began, self.left = True, self.left.less(usage)
            self.observer.spent(usage)
            if usage.output > 1:  # An answer that has only opened may still fail.
                self._refusals.clear()
            return
        self._refusals.append(news)
        self.observer.record(Entry("notice", f"The API answered {news.status}."))
        if len(self._refusals) >= MAX_REFUSALS or (news.retry_at or 0) > time.time() + LONGEST_WAIT:
            self.stop(news.failure(self._key_variable))

    def explain(self, failure: RuntimeFailure) -> RuntimeFailure:
        """The API's own refusal says more than an agent's account of it."""
        return self._refusals[-1].failure(self._key_variable) if self._refusals else failure

    def say(self, text: str) -> None:
        if text.strip():
            self.began = True
            self.observer.record(Entry("say", text))

    def permit(self, call: ToolCall, parts: Sequence[ToolCall] = ()) -> Decision:
        """A call that amounts to several `parts`, such as a move, needs each of them allowed."""
        self.began = True
        command = call.input.get("command")
        self.observer.record(Entry("call", str(command or json.dumps(dict(call.input), ensure_ascii=False)), call.tool))
        for part in parts or [call]:
            if not (decision := self._decide(part)).allowed:
                self.observer.record(Entry("denial", decision.reason, call.tool))
                return decision
        self._permits[_effect(call.tool)] += 1
        return decision

    def ran(self, tool: str) -> None:
        """CLIs drop a hook without a word, so every call that runs must use up one that the guard allowed."""
        if self._permits[_effect(tool)]:
            self._permits[_effect(tool)] -= 1
        else:
            self.unguarded(tool)

    def unguarded(self, tool: str) -> None:
        self.began = True
        message = f"The guard did not take effect: the agent ran {tool} without its consent, and was stopped."
        self.stop(RuntimeFailure("fault", f"{message} Use a version of its CLI that docs/runtimes.md lists."))

    def _decide(self, call: ToolCall) -> Decision:
        if self.left.exhausted:
            self.stop(overspent())
        if not self._failure.done():
            try:
                return Decision(False, MAKE_WAY) if self.messages else self.observer.permit(call)
            except Exception as error:
                self.stop(broken_guard(error))
        return Decision(False, str(self._failure.result()))


def _effect(tool: str) -> str:
    """A CLI's hook and its events may name one call differently, so calls are matched only this far."""
    return "looks" if tool in ("Read", "Grep", "Glob") else "acts"
