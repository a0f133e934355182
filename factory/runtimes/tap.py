"""Hears what each request to a model cost, and why one failed, as its answer passes through the sandbox's proxy.

Agent CLIs tell too little of that. Codex counts tokens only when a turn ends well. OpenCode counts those of its last
request, and sleeps through a usage limit without a word.
"""

import asyncio
import json
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from factory.domain.usage import Usage
from factory.runtimes import costs
from factory.runtimes.process import MAX_LINE, json_object
from factory.runtimes.refusals import Refusal

if TYPE_CHECKING:
    from http.client import HTTPResponse

Hear = Callable[[Usage | Refusal], object]


class Tap:
    def __init__(self) -> None:
        self._tell: Hear = lambda news: None

    def listen(self, hear: Hear) -> None:
        """From now on `hear` is called, on the running event loop, before the agent gets the bytes that it is about."""
        loop = asyncio.get_running_loop()

        def tell(news: Usage | Refusal) -> None:
            with suppress(RuntimeError):  # The turn has ended, and its loop has closed.
                loop.call_soon_threadsafe(hear, news)

        self._tell = tell

    def unanswered(self, cause: str) -> None:
        self._tell(Refusal(502, cause))

    def read(self, response: "HTTPResponse") -> Iterator[bytes]:
        answer = _Answer(response, self._tell)
        if response.status == 200 and "event-stream" in response.getheader("content-type", ""):
            while line := response.readline(MAX_LINE):
                if line.startswith(b"data:"):
                    answer.overhear(line.removeprefix(b"data:"))
                yield line
        else:
            answer.overhear(start := response.read(MAX_LINE))
            if start:  # An empty chunk would end the body.
                yield start
            yield from iter(response.read1, b"")


class _Answer:
    def __init__(self, response: "HTTPResponse", tell: Hear) -> None:
        self._response, self._tell = response, tell
        self._counted = Usage()

    def overhear(self, data: bytes) -> None:
        event = json_object(data) or {}
        if self._response.status >= 400:
            words = data.decode(errors="replace") or self._response.reason
            self._tell(Refusal(self._response.status, words, self._retry_at(event)))
        elif event.get("error") or event.get("type") in ("error", "response.failed"):
            self._tell(Refusal.in_words(json.dumps(event.get("response", event).get("error") or event)))
        elif (more := costs.growth(self._counted, costs.stated(event))).tokens:
            self._counted += more
            self._tell(more)

    def _retry_at(self, body: dict[str, Any]) -> float | None:
        match body, self._response.getheader("retry-after", ""):
            case {"error": {"resets_at": int(moment)}}, _:
                return moment
            case _, seconds if seconds.isdecimal():
                return time.time() + int(seconds)
        return None
