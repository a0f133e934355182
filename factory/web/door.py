"""What every request passes first: the host, the method and the token."""

import hmac
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from factory.domain.spans import DAY
from factory.web import peer

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
PUBLIC = ("/healthz", "/manifest.webmanifest")
YEAR = 365 * DAY
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}


class Door:
    def __init__(self, app: ASGIApp, token: str, hosts: Sequence[str], locked: str) -> None:
        """`locked` is the page for a visitor without the token."""
        self._app, self._token, self._locked = app, token, locked
        self._hosts = {*LOOPBACK, *(host.lower() for host in hosts)}
        # Cookies ignore ports, so each factory that is reached through localhost needs a name of its own.
        self._cookie = f"factory-{self._sign('cookie')[:8]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update(HEADERS | {"cache-control": caching})
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, stamped)

    def _intercept(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self._is_ours(request.headers.get("host", "")):
            return PlainTextResponse("Unknown host. Use 127.0.0.1, or `factory serve --allow-host NAME`.\n", 421)
        if request.method not in ("GET", "HEAD"):
            return PlainTextResponse("The web UI only reads.\n", 405, {"allow": "GET, HEAD"})
        if path in PUBLIC or path.startswith("/static/"):
            return None
        if _same(request.query_params.get("token", ""), self._token):
            return None if path.endswith(".json") or path == "/events" else self._trade(request)
        bearer, cookie = request.headers.get("authorization", ""), request.cookies.get(self._cookie, "")
        if _same(bearer, f"Bearer {self._token}") or _same(cookie, self._pass(request)):
            return None
        return Response(self._locked, 401, {"www-authenticate": "Bearer"}, "text/html")

    def _is_ours(self, host: str) -> bool:
        """On any port, since a tunnel may choose its own. It is the name that DNS rebinding cannot fake."""
        name, _, port = host.lower().rpartition(":")
        return (name if port.isdigit() else host.lower()) in self._hosts

    def _trade(self, request: Request) -> Response:
        """The token leaves the address bar, and a cookie takes its place."""
        query = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
        path = "/" + quote(request.scope["path"].lstrip("/"))
        response = RedirectResponse(f"{path}?{query}" if query else path, 303)
        response.set_cookie(self._cookie, self._pass(request), max_age=YEAR, httponly=True, samesite="lax")
        return response

    def _pass(self, request: Request) -> str:
        """A browser sends it to every port of this host, so it is good only from the account that it was given to."""
        return self._sign(f"account {peer.account(request.scope['client'], request.scope['server'])}")

    def _sign(self, words: str) -> str:
        return hmac.new(self._token.encode(), words.encode(), "sha256").hexdigest()


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(), wanted.encode())
