import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Endpoint(ThreadingHTTPServer):
    """What apprise's json:// scheme posts to, on loopback."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/?cto=600&rto=600"  # On a busy machine, 4 s is not long.
        self.status, self.posts, self.taken = 200, 0, []
        self.answering = threading.Event()
        self.answering.set()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))["message"]
        self.server.posts += 1
        self.server.answering.wait()
        if self.server.status == 200:
            self.server.taken.append(message)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch, shop):
    """Each call makes another."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shop.env["no_proxy"] = "127.0.0.1"
    made = []

    def make():
        made.append(server := Endpoint())
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield make
    for server in made:
        server.answering.set()
        server.shutdown()
        server.server_close()
