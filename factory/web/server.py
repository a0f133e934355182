"""Listening on loopback until told to stop."""

import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from types import FrameType

import uvicorn

from factory.domain.errors import BadInput
from factory.host import token
from factory.host.home import Home
from factory.host.locks import held
from factory.store import Store
from factory.web.app import application
from factory.web.pulse import Pulse


class _Server(uvicorn.Server):
    pulse: Pulse

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self.pulse.stopped = True  # uvicorn waits for responses to end, and a stream never would.
        super().handle_exit(sig, frame)


def serve(home: Home, port: int, announce: Callable[[token.Address], None], hosts: Sequence[str] = ()) -> None:
    home.create()
    Store.open(home.database, read_only=True).close()  # A wrong database is one line now, not an error on each page.
    secret, pulse = token.load(home), Pulse(home)
    config = uvicorn.Config(
        application(home, secret, pulse, hosts),
        access_log=False,  # It would hold the token.
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    server = _Server(config)
    server.pulse = pulse
    with closing(_listen(port)) as listener, suppress(KeyboardInterrupt):
        address = token.Address(listener.getsockname()[1], secret)
        with held(token.mark(home, address.port), wait=True):
            announce(address)
            server.run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise BadInput(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a body waits 40 ms behind its headers.
    return listener
