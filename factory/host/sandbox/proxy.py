"""The two HTTP proxies outside a sandbox. Each instance answers one request on one connection."""

import base64
import http.client
import socket
import ssl
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cache, partial
from http.server import BaseHTTPRequestHandler
from urllib.parse import SplitResult, unquote, urlsplit

from factory.host.sandbox.bridge import splice
from factory.host.sandbox.hosts import Host, HostPolicy, HostRefused
from factory.host.sandbox.spec import DUMMY_KEY, ModelEndpoint, ModelTap

_CONNECT_SECONDS = 30
_BLOCK = 1 << 16
_PORTS = {"http": 80, "https": 443}
_HOP_BY_HOP = frozenset(
    {"connection", "proxy-connection", "proxy-authorization", "keep-alive", "upgrade", "transfer-encoding", "expect"}
)
_CREDENTIALS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


class _Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, client: socket.socket) -> None:
        self._answering, self.command = False, ""
        super().__init__(client, ("sandbox", 0), None)  # type: ignore[arg-type]

    def handle(self) -> None:
        try:
            self.handle_one_request()
        except HostRefused as refusal:
            self._fail(403, str(refusal))
        except (OSError, http.client.HTTPException) as error:
            if not self._answering:
                self.unanswered(f"The factory's proxy got no answer: {error}")
        except ValueError:  # Its text is kept back, since it may quote a header that holds the key.
            self._fail(400, "The factory's proxy cannot send this request: its address or a header is malformed.")

    def log_message(self, format: str, *args: object) -> None:
        """The supervisor's stderr is no place for an agent's requests."""

    def unanswered(self, cause: str) -> None:
        self._fail(502, cause)

    def body(self, response: http.client.HTTPResponse) -> Iterator[bytes]:
        return iter(partial(response.read1, _BLOCK), b"")

    def _fail(self, status: int, message: str) -> None:
        """The message is in the status line too, which is all that most clients show of a failed tunnel."""
        if not self._answering:
            line = " ".join(message.encode("ascii", "replace").decode().split())
            self._answer(status, line, [("Content-Type", "text/plain"), ("Content-Length", str(len(line) + 1))])
            self.wfile.write(f"{line}\n".encode())

    def _answer(self, status: int, reason: str, headers: list[tuple[str, str]]) -> None:
        self._answering = True
        self.send_response_only(status, reason)
        for name, value in (*headers, ("Connection", "close")):
            self.send_header(name, value)
        self.end_headers()

    def _relay(self, remote: http.client.HTTPConnection, target: str, add: Mapping[str, str]) -> None:
        """Pass the request on and stream the response back, holding one block at a time."""
        drop = _HOP_BY_HOP | {"host", "content-length", *map(str.lower, add)}
        chunked = self.headers.get("Transfer-Encoding", "").lower() == "chunked"
        length = 0 if chunked else int(self.headers.get("Content-Length", 0))
        headers = {name: value for name, value in self.headers.items() if name.lower() not in drop}
        if not chunked and "Content-Length" in self.headers:
            headers["Content-Length"] = str(length)
        body = self._chunks() if chunked else self._blocks(length) if length else None
        remote.request(self.command, target, body, {**headers, **add})
        with remote.getresponse() as response:
            self._stream(response)

    def _stream(self, response: http.client.HTTPResponse) -> None:
        headers = [(name, value) for name, value in response.getheaders() if name.lower() not in _HOP_BY_HOP]
        # Chunks stay chunks, so that a stream which breaks off does not look complete.
        chunked = response.chunked and self.command != "HEAD" and self.request_version == "HTTP/1.1"
        if chunked:
            headers.append(("Transfer-Encoding", "chunked"))
        self._answer(response.status, response.reason, headers)
        for block in self.body(response):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(block), block) if chunked else block)
        if chunked:
            self.wfile.write(b"0\r\n\r\n")

    def _blocks(self, length: int) -> Iterator[bytes]:
        while length:
            if length < 0 or not (block := self.rfile.read(min(length, _BLOCK))):
                raise ValueError("the body is not of its stated length")
            length -= len(block)
            yield block

    def _chunks(self) -> Iterator[bytes]:
        while size := int(self.rfile.readline(_BLOCK).partition(b";")[0], 16):
            yield from self._blocks(size)
            self.rfile.readline(2)
        self.rfile.readline(2)


class ForwardProxy(_Proxy):
    """Tunnels HTTPS and forwards plain HTTP to the hosts that a policy admits."""

    rbufsize = 0  # Whatever follows the request's head belongs to the tunnel.

    def __init__(self, client: socket.socket, policy: HostPolicy) -> None:
        self._policy = policy
        super().__init__(client)

    def do_CONNECT(self) -> None:
        host, upstream = self._admit(self.path, "https")
        with _tunnel(upstream, host) if upstream else self._dial(host) as tunnel:
            self._answering = True
            self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            splice(tunnel.detach(), self.connection.dup().detach())

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.scheme != "http":
            raise ValueError("not an http:// URL")
        host, upstream = self._admit(url.netloc, "http")
        with closing(http.client.HTTPConnection(*_address(upstream or url))) as remote:
            if upstream:
                self._relay(remote, self.path, _login(upstream))
            else:
                remote.sock = self._dial(host)
                self._relay(remote, url._replace(scheme="", netloc="").geturl() or "/", {})

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_GET

    def _admit(self, authority: str, scheme: str) -> tuple[Host, SplitResult | None]:
        host = Host.parse(authority)
        if host is None or host.wildcard:
            raise ValueError("not a host")
        host = host._replace(port=host.port or _PORTS[scheme])
        self._policy.admit(host)
        if upstream := _upstream(scheme, host.name):
            with suppress(socket.gaierror):  # Behind a proxy, outside names often resolve only there.
                self._policy.resolve(host)
        return host, upstream

    def _dial(self, host: Host) -> socket.socket:
        *others, last = self._policy.resolve(host)
        for address in others:
            with suppress(OSError):
                return _connect(address, host)
        return _connect(last, host)


class ModelProxy(_Proxy):
    """Forwards to one endpoint, with the real key in place of the dummy. Redirects are never followed."""

    def __init__(self, client: socket.socket, model: ModelEndpoint, prefix: str) -> None:
        self._model, self._prefix = model, prefix
        super().__init__(client)

    @property
    def _tap(self) -> ModelTap | None:
        """Only a POST costs anything, and many endpoints refuse to list their models."""
        return self._model.tap if self.command == "POST" else None

    def unanswered(self, cause: str) -> None:
        if self._tap:
            self._tap.unanswered(cause)
        super().unanswered(cause)

    def body(self, response: http.client.HTTPResponse) -> Iterator[bytes]:
        return self._tap.read(response) if self._tap else super().body(response)

    def do_POST(self) -> None:
        url, path = urlsplit(self._model.url), self.path.removeprefix(self._prefix)
        if not self.path.startswith(f"{self._prefix}/") or ".." in unquote(path.partition("?")[0]):
            raise HostRefused("The factory's sandbox forwards only to paths under the model's URL.")
        readable = {"accept-encoding": "identity"} if self._tap else {}
        with closing(_connection_to(url)) as remote:
            self._relay(remote, url.path.rstrip("/") + path, readable | self._swap_credentials())

    do_GET = do_HEAD = do_POST

    def _swap_credentials(self) -> dict[str, str]:
        """Take the agent's off the request, and return the real ones: in whichever header its provider uses."""
        if not (key := self._model.key):
            return {}
        real = {}
        for name in _CREDENTIALS:
            if DUMMY_KEY in (value := self.headers.get(name, "")):
                real[name] = value.replace(DUMMY_KEY, key)
            del self.headers[name]
        return real or {"authorization": f"Bearer {key}"}


def _connection_to(url: SplitResult) -> http.client.HTTPConnection:
    if url.scheme != "https":
        return http.client.HTTPConnection(*_address(url))
    upstream = _upstream("https", url.hostname or "")
    remote = http.client.HTTPSConnection(*_address(upstream or url), context=_tls())
    if upstream:
        remote.set_tunnel(*_address(url), _login(upstream))
    return remote


def _connect(address: str, host: Host) -> socket.socket:
    connection = socket.create_connection((address, host.port), _CONNECT_SECONDS)
    connection.settimeout(None)
    return connection


def _tunnel(proxy: SplitResult, host: Host) -> socket.socket:
    remote = http.client.HTTPConnection(*_address(proxy))
    remote.set_tunnel(host.name, host.port, _login(proxy))
    remote.connect()
    return remote.sock


def _address(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or _PORTS.get(url.scheme, 80)


def _upstream(scheme: str, name: str) -> SplitResult | None:
    """The owner's own proxy, if their environment names one for this host."""
    proxy = urllib.request.getproxies_environment().get(scheme)
    if not proxy or name in ("localhost", "127.0.0.1", "::1") or urllib.request.proxy_bypass(name):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


def _login(proxy: SplitResult) -> dict[str, str]:
    if proxy.username is None:
        return {}
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return {"Proxy-Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
