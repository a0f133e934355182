"""The ways out of a sandbox. Each is a Unix socket served from here, which the bridge shows as a loopback port."""

import itertools
import os
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from factory.domain.errors import BadInput
from factory.host.sandbox import environment
from factory.host.sandbox.bridge import splice
from factory.host.sandbox.hosts import HostPolicy
from factory.host.sandbox.spec import ModelEndpoint, Spec

Handler = Callable[[socket.socket], object]

_FIRST_PORT = 23128
_MAX_CONNECTIONS = 256


class Network:
    def __init__(self, spec: Spec, folder: Path, stack: ExitStack) -> None:
        self.routes: dict[int, str] = {}
        """Ports inside, and the name of the socket behind each."""
        self.env: dict[str, str] = {}
        self.model_url: str | None = None
        self._folder, self._stack = folder, stack
        self._policy = HostPolicy(spec.network)
        self._free_ports = (port for port in itertools.count(_FIRST_PORT) if port not in spec.ports)
        if spec.model:
            self._open_model(spec.model, sandboxed=spec.enabled)
        if not spec.enabled:
            return
        for port in set(spec.ports):
            self._open_port(port)
        # With an empty allow-list the proxy still names and records what it refuses.
        self.env = environment.through_proxy(self._route(next(self._free_ports), self._proxy))

    @property
    def refused_hosts(self) -> list[str]:
        return list(self._policy.refused)

    def _proxy(self, client: socket.socket) -> None:
        from factory.host.sandbox.proxy import ForwardProxy

        ForwardProxy(client, self._policy)

    def _open_model(self, model: ModelEndpoint, *, sandboxed: bool) -> None:
        if not model.url.startswith(("http://", "https://")):
            raise BadInput("The model's URL must start with https:// or http://.")
        # On the host's own loopback, only an unguessable path keeps other users from spending the key.
        prefix = "" if sandboxed else f"/{os.urandom(16).hex()}"

        def handle(client: socket.socket) -> None:
            from factory.host.sandbox.proxy import ModelProxy

            ModelProxy(client, model, prefix)

        if sandboxed:
            port = self._route(next(self._free_ports), handle)
        else:
            listener = socket.create_server(("127.0.0.1", 0))
            port = listener.getsockname()[1]
            self._stack.callback(_Server(listener, handle).close)
        self.model_url = f"http://127.0.0.1:{port}{prefix}"

    def _open_port(self, port: int) -> None:
        if not 1024 <= port <= 65535:
            raise BadInput(f"Port {port} cannot appear in a sandbox: name one from 1024 to 65535.")

        def handle(client: socket.socket) -> None:
            splice(socket.create_connection(("localhost", port)).detach(), client.dup().detach())

        self._route(port, handle)

    def _route(self, port: int, handle: Handler) -> int:
        self.routes[port] = f"port-{port}"
        listener = socket.create_server(str(self._folder / self.routes[port]), family=socket.AF_UNIX)
        self._stack.callback(_Server(listener, handle).close)
        return port


class _Server:
    """A thread for each connection, up to a limit, so that the inside cannot exhaust its supervisor."""

    def __init__(self, listener: socket.socket, handle: Handler) -> None:
        self._listener, self._handle = listener, handle
        self._clients: set[socket.socket] = set()
        self._room = threading.Semaphore(_MAX_CONNECTIONS)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        for connection in (self._listener, *self._clients.copy()):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while self._room.acquire():
                client, _ = self._listener.accept()
                self._clients.add(client)
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        try:
            with client, suppress(OSError):
                self._handle(client)
        finally:
            self._clients.discard(client)
            self._room.release()
