"""The stand-in's HTTP side, on this machine's loopback: tokens, ETags, pages, faults and a record of each exchange."""

import hashlib
import json
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.github import description

TOKEN = "stand-in-token-0123456789"
PREFIX = "/api/v3"


class Refusal(Exception):
    def __init__(self, status, message="", headers=None):
        self.status, self.body, self.headers = status, {"message": message}, headers or {}


class Exchange(NamedTuple):
    at: float
    verb: str
    name: str
    status: int
    body: str


class Server:
    """Serves `github`, whose methods are named after the description's operations."""

    def __init__(self, github):
        self.github, self.exchanges, self.mistakes, self._faults = github, [], [], []
        self.graphql_refusals = []
        """An error and some headers for each of the next GraphQL calls."""
        self._description = description.load(frozenset(dir(type(github))))
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.stand_in = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def fail(self, name, status, message="", headers=None, *, times=1, after=False):
        """Refuse an operation, or any with None. With `after`, it is carried out first, and only its answer is lost."""
        self._faults += [(name, Refusal(status, message, headers), after)] * times

    def recover(self):
        self._faults.clear()

    def calls(self, name):
        return [each for each in self.exchanges if each.name == name]

    def respond(self, verb, target, headers, body):
        url = urlsplit(target)
        if url.path.startswith("/storage/"):
            assert "authorization" not in headers, "the token followed a redirect to another origin"
            return 200, {}, self.github.logs[int(url.path.rpartition("/")[2])].encode()
        if url.path.startswith("/transferred/"):
            return 200, {}, json.dumps(self.github.transferred[int(url.path.rpartition("/")[2])]).encode()
        if url.path == "/api/graphql":
            return self._graphql(headers, body)
        assert headers["x-github-api-version"] and headers["accept"] == "application/vnd.github+json"
        path, query = url.path.removeprefix(PREFIX), dict(parse_qsl(url.query))
        name, operation, route = self._description.route(verb, path)
        if name == "issues_get" and int(route["issue_number"]) in self.github.transferred:
            return 301, {"Location": f"{self.url}/transferred/{route['issue_number']}"}, b"{}"
        try:
            given = self._perform(name, headers, route, query | json.loads(body or "{}"))
            status, extra = int(min(operation["responses"])), {}
        except Refusal as refusal:
            status, given, extra = refusal.status, refusal.body, refusal.headers
        if status == 302:
            answer, extra = b"", {"Location": f"http://localhost:{self._http.server_port}/storage/{given}"}
        else:
            answer = json.dumps(self._description.answer(operation, status, given)).encode()
        if verb == "GET" and status == 200:
            extra = {"ETag": f'"{hashlib.sha256(answer).hexdigest()}"'}
            if headers.get("if-none-match") == extra["ETag"]:
                status, answer = 304, b""
        self._description.judge(operation, verb, path, query, body, status, answer)
        self.exchanges.append(Exchange(self.github.clock(), verb, name, status, body.decode()))
        return status, extra, answer

    def _graphql(self, headers, body):
        """It refuses with a 200, and errors in place of data."""
        assert headers["authorization"] == f"Bearer {TOKEN}"
        self.exchanges.append(Exchange(self.github.clock(), "POST", "graphql", 200, body.decode()))
        if self.graphql_refusals:
            error, extra = self.graphql_refusals.pop(0)
            return 200, extra, json.dumps({"errors": [error]}).encode()
        return 200, {}, json.dumps(self.github.graphql(**json.loads(body))).encode()

    def _perform(self, name, headers, route, fields):
        if headers.get("authorization") != f"Bearer {TOKEN}":
            raise Refusal(401, "Bad credentials")
        assert (route.pop("owner"), route.pop("repo")) == ("acme", "shop")
        if fault := next((each for each in self._faults if each[0] in (name, None)), None):
            self._faults.remove(fault)
            if not fault[2]:
                raise fault[1]
        size = min(int(fields.pop("per_page", 30)), 100)
        start = (int(fields.pop("page", 1)) - 1) * size
        route = {
            key: int(value) if key.endswith(("_number", "_id")) else unquote(value) for key, value in route.items()
        }
        self.github.refresh()
        given = getattr(self.github, name)(**route, **fields)
        if fault:
            raise fault[1]
        return _page(given, slice(start, start + size))


def _page(given, part):
    if isinstance(given, dict) and "total_count" in given:
        return {key: _page(value, part) for key, value in given.items()}
    return given[part] if isinstance(given, list) else given


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        stand_in, body = self.server.stand_in, self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            with stand_in.github.lock:
                status, headers, answer = stand_in.respond(self.command, self.path, self.headers, body)
        except Exception as error:
            details = [str(each)[:300] for each in getattr(error.__cause__, "schema_errors", ())]
            stand_in.mistakes.append(f"{self.command} {self.path}: {details or traceback.format_exc()[-1500:]}")
            status, headers, answer = 500, {}, b"{}"
        self.send_response(status)
        for key, value in {"Content-Type": "application/json", "Content-Length": len(answer), **headers}.items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(answer)

    do_POST = do_PUT = do_PATCH = do_GET

    def log_message(self, *_):
        pass
