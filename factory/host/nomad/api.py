"""Nomad's HTTP API."""

import asyncio
import os
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import IO, Any, TypeVar

import httpx2
import msgspec
from httpx2.websockets import HTTPXWSException, WebSocketUpgradeError

from factory.domain.errors import BadInput, FactoryError
from factory.domain.text import plain, shorten
from factory.host.nomad import settings

T = TypeVar("T")

TIMEOUT = 10
"""Seconds for Nomad to make any progress with a request."""
_FRAME = 1 << 18


class Unanswered(FactoryError):
    """Nomad, or the worker behind it, could not serve a request. It may in a moment."""


class Forbidden(Unanswered):
    """The token is refused. A server that has just restarted may refuse a good one."""


class Nomad:
    def __init__(self, address: str | None) -> None:
        self.address = settings.address(address)
        self._options: dict[str, Any] = {
            "base_url": f"{self.address.rstrip('/')}/v1/",
            "headers": settings.headers(),
            "verify": self.address.lower().startswith("https:") and settings.tls(),
            "timeout": TIMEOUT,
            "trust_env": False,  # A proxy that is meant for the internet must not see the token.
        }
        self._scope, server_name = settings.scope(), os.environ.get("NOMAD_TLS_SERVER_NAME")
        self._extensions = {"sni_hostname": server_name} if server_name else {}
        with self._explained():
            self._http = httpx2.Client(**self._options)

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, shape: type[T], /, **params: str) -> T:
        with self._request("GET", path, params) as response:
            return msgspec.json.decode(response.read(), type=shape)

    def post(self, path: str, body: object) -> None:
        with self._request("POST", path, {}, json=body) as response:
            response.read()

    def delete(self, path: str, **params: str) -> None:
        with self._request("DELETE", path, params) as response:
            response.read()

    def stream(self, path: str, /, **params: str) -> Iterator[bytes]:
        with self._request("GET", path, params) as response:
            yield from response.iter_bytes()

    def execute(self, allocation: str, task: str, command: Sequence[str], stdin: IO[bytes]) -> None:
        """Run a quiet command beside a running task."""
        params = {"task": task, "tty": "false", "command": msgspec.json.encode(command).decode()}
        with self._explained():
            status, said = asyncio.run(self._execute(f"client/allocation/{allocation}/exec", params, stdin))
        if status:
            raise Unanswered(f"A command failed on the worker: {_one_line(said)}")

    async def _execute(self, path: str, params: dict[str, str], stdin: IO[bytes]) -> tuple[int, bytes]:
        """Not synchronous, because only here can a write to a silent peer be given a time limit."""
        async with (
            httpx2.AsyncClient(**self._options) as http,
            http.websocket(path, params=self._scope | params, extensions=self._extensions) as socket,
        ):
            while data := stdin.read(_FRAME):
                await asyncio.wait_for(socket.send_json({"stdin": {"data": b64encode(data).decode()}}), TIMEOUT)
            await asyncio.wait_for(socket.send_json({"stdin": {"close": True}}), TIMEOUT)
            said = b""
            while not (frame := await socket.receive_json(TIMEOUT)).get("exited"):
                said = said or b64decode(frame.get("stderr", {}).get("data", ""))
            return frame.get("result", {}).get("exit_code", 0), said

    @contextmanager
    def _request(
        self, method: str, path: str, params: dict[str, str], json: object = None
    ) -> Iterator[httpx2.Response]:
        with (
            self._explained(),
            self._http.stream(
                method, path, params=self._scope | params, json=json, extensions=self._extensions
            ) as response,
        ):
            if not response.is_success:
                raise self._refusal(response.status_code, next(response.iter_bytes(), b""))
            yield response

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
            raise BadInput(f"{self.address} is not Nomad's address. Give a URL such as {settings.LOCAL}.") from None
        except (httpx2.HTTPError, HTTPXWSException, msgspec.DecodeError, TimeoutError, ExceptionGroup) as error:
            cause: BaseException = error
            while isinstance(cause, ExceptionGroup):  # From the WebSocket's task group.
                cause = cause.exceptions[0]
            if isinstance(cause, WebSocketUpgradeError):
                raise self._refusal(cause.response.status_code, b"") from error
            said = getattr(cause, "reason", None) or str(cause) or type(cause).__name__
            if isinstance(cause, HTTPXWSException) and "Permission denied" in said:  # Said in the closing frame.
                raise self._refusal(HTTPStatus.FORBIDDEN, said.encode()) from error
            fix = "NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_TLS_SERVER_NAME" if "SSL" in said else "nomad_address"
            raise Unanswered(f"Nomad at {self.address} did not answer ({shorten(said, 300)}). Check {fix}.") from error

    def _refusal(self, status: int, body: bytes) -> Unanswered:
        answer = f"Nomad at {self.address} answered {status} ({_one_line(body)})."
        if status == HTTPStatus.FORBIDDEN:
            return Forbidden(f"{answer} Give NOMAD_TOKEN the policy in docs/scaling.md.")
        return Unanswered(answer)


def _one_line(said: bytes) -> str:
    return shorten(" ".join(plain(said.decode(errors="replace")).split()), 300)
