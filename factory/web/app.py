"""The routes. A page is a function from a visit to data, which a template draws or its JSON twin sends as it is."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing

import anyio
import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from factory.assets import ASSETS
from factory.domain.errors import BadInput, FactoryError
from factory.host.home import Home
from factory.reports.listings import Json
from factory.store import Store, format
from factory.web import pages, templates
from factory.web.door import Door
from factory.web.pulse import Pulse
from factory.web.visit import NotFound, Visit, twin_of

STATIC = ASSETS / "web/static"
THREADS = 2
"""So that one slow page holds up no other. More would only add memory."""

Page = Callable[[Visit], Json]


def application(home: Home, token: str, pulse: Pulse, hosts: Sequence[str] = ()) -> ASGIApp:
    site = Site(home)

    async def events(request: Request) -> Response:
        return StreamingResponse(pulse.stream() if request.method == "GET" else (), media_type="text/event-stream")

    routes: list[BaseRoute] = [
        *(site.route(twin_of(path), page) for path, page in pages.ROUTES.items()),
        *(site.route(path, page) for path, page in pages.ROUTES.items()),
        Route("/events", events),
        Route("/healthz", lambda _: PlainTextResponse("ok\n")),
        Route("/manifest.webmanifest", lambda _: FileResponse(STATIC / "manifest.webmanifest")),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]
    app = Starlette(routes=routes, exception_handlers={FactoryError: site.problem, HTTPException: site.problem})
    return Door(app, token, hosts, site.render("locked", {}))


class Site:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._clock = _clock(home)
        self._templates = templates.environment()
        self._threads = anyio.CapacityLimiter(THREADS)

    def route(self, path: str, page: Page) -> Route:
        async def endpoint(request: Request) -> Response:
            return await anyio.to_thread.run_sync(self._answer, page, request, limiter=self._threads)

        return Route(path, endpoint)

    def render(self, name: str, context: Json) -> str:
        return self._templates.get_template(f"{name}.html").render(context)

    def problem(self, request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            error = NotFound("there is no such page")
        status = 404 if isinstance(error, NotFound) else 400 if isinstance(error, BadInput) else 500
        if request.scope["path"].endswith(".json"):
            return _json({"error": str(error)}, status)
        return HTMLResponse(self.render("problem", {"status": status, "message": str(error)}), status)

    def _answer(self, page: Page, request: Request) -> Response:
        path = request.scope["path"]
        try:
            with closing(Store.open(self._home.database, read_only=True, clock=self._clock)) as store, store.reading():
                visit = Visit(self._home, store, path.removesuffix(".json"), dict(request.query_params))
                if path.endswith(".json"):
                    return _json(page(visit))
                return HTMLResponse(self.render(page.__name__, page(visit) | pages.frame(visit)))
        except sqlite3.Error as error:
            raise format.explain(error, self._home.database) from error


def _clock(home: Home) -> Callable[[], float]:
    """A fictional history is a still picture: as time passed, each of its agents would seem to get stuck."""
    if not (mark := home.root / "fictional").exists():
        return time.time
    written = mark.stat().st_mtime
    return lambda: written


def _json(data: Json, status: int = 200) -> Response:
    return Response(msgspec.json.encode(data), status, media_type="application/json")
