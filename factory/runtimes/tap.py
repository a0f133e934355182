"""Stands between the sandbox and a model's API: adds the key, and hears what each request cost and why one failed.

Agent CLIs tell too little of that. Codex counts tokens only when a turn ends well. OpenCode counts those of its last
request, and sleeps through a usage limit without a word.
"""

import asyncio
import json
import os
import socket
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPResponse
from typing import Any

from factory.domain.usage import Usage
from factory.host.sandbox import ModelEndpoint
from factory.host.sandbox.proxy import ModelProxy
from factory.runtimes import costs
from factory.runtimes.keys import DUMMY
from factory.runtimes.process import MAX_LINE
from factory.runtimes.refusals import Refusal

Hear = Callable[[Usage | Refusal], object]

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


class Tap:
    def __init__(self, url: str, key: str | None) -> None:
        self._url, self._key = url, key
        self._prefix = f"/{os.urandom(16).hex()}"  # Other users of this machine can reach the port.
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        weakref.finalize(self, self._listener.close)
        self.endpoint = ModelEndpoint(f"http://127.0.0.1:{self._listener.getsockname()[1]}{self._prefix}")
        """For the sandbox's model proxy to forward to."""

    @contextmanager
    def open(self, hear: Hear) -> Iterator[None]:
        """`hear` is called on the event loop, before the agent gets the bytes that it is about."""
        loop = asyncio.get_running_loop()

        def accept() -> None:
            with suppress(BlockingIOError, ConnectionError):
                threading.Thread(target=serve, args=(self._listener.accept()[0],), daemon=True).start()

        def serve(client: socket.socket) -> None:
            with client, suppress(OSError, RuntimeError):  # The loop may have closed.
                client.setblocking(True)
                _Request(client, self._url, self._key, self._prefix, lambda news: loop.call_soon_threadsafe(hear, news))

        loop.add_reader(self._listener, accept)
        try:
            yield
        finally:
            loop.remove_reader(self._listener)


class _Request(ModelProxy):
    def __init__(self, client: socket.socket, url: str, key: str | None, prefix: str, hear: Hear) -> None:
        self._key, self._hear = key, hear
        super().__init__(client, ModelEndpoint(url), prefix)

    def do_POST(self) -> None:
        """The key goes where the agent put its dummy, whichever provider's custom that is."""
        headers = {"accept-encoding": "identity"}
        for name in _KEY_HEADERS:
            if self._key and DUMMY in (value := self.headers.get(name, "")):
                headers[name] = value.replace(DUMMY, self._key)
        self._model = ModelEndpoint(self._model.url, headers)
        super().do_POST()

    def do_GET(self) -> None:
        """A list of models costs nothing, and many endpoints have none."""
        self._hear = lambda news: None
        self.do_POST()

    def _stream(self, response: HTTPResponse) -> None:
        super()._stream(_Answer(response, self._hear))  # type: ignore[arg-type]

    def _fail(self, status: int, message: str) -> None:
        if status >= 500 and not self._answering:
            self._hear(Refusal(status, message))
        super()._fail(status, message)


class _Answer:
    """A response that is overheard as it is read."""

    def __init__(self, response: HTTPResponse, hear: Hear) -> None:
        self._response, self._hear = response, hear
        streams = response.status == 200 and "event-stream" in response.getheader("content-type", "")
        self._blocks = self._events() if streams else self._whole()
        self._counted = Usage()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._response, name)

    def read1(self, size: int) -> bytes:
        return next(self._blocks, b"")

    def _whole(self) -> Iterator[bytes]:
        start = self._response.read(MAX_LINE)
        self._overhear(start)
        yield start
        yield from iter(self._response.read1, b"")

    def _events(self) -> Iterator[bytes]:
        while line := self._response.readline(MAX_LINE):
            if line.startswith(b"data:"):
                self._overhear(line.removeprefix(b"data:"))
            yield line

    def _overhear(self, data: bytes) -> None:
        event = _object(data)
        if self._response.status >= 400:
            words = data.decode(errors="replace") or self._response.reason
            self._hear(Refusal(self._response.status, words, self._retry_at(event)))
        elif event.get("error") or event.get("type") in ("error", "response.failed"):
            self._hear(Refusal.in_words(json.dumps(event.get("response", event).get("error") or event)))
        elif (more := costs.growth(self._counted, costs.stated(event))).tokens:
            self._counted += more
            self._hear(more)

    def _retry_at(self, body: dict[str, Any]) -> float | None:
        match body, self._response.getheader("retry-after", ""):
            case {"error": {"resets_at": int(moment)}}, _:
                return moment
            case _, seconds if seconds.isdecimal():
                return time.time() + int(seconds)
        return None


def _object(data: bytes) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(data), dict):
            return value
    return {}
