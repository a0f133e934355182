import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from factory.host.sandbox import Spec, open_box


@pytest.fixture
def workspace(tmp_path):
    return tmp_path / 'the factory\'s "home" é' / ("long" * 30) / "T-0001"


@pytest.fixture
def box_for(workspace, monkeypatch):
    """Opens a box whose `sh(script)` runs a script inside."""
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with ExitStack() as stack:

        def make(**settings):
            box = stack.enter_context(open_box(Spec(**{"workspace": workspace, **settings})))
            box.sh = lambda script, *arguments: subprocess.run(
                box.argv(["sh", "-c", script, "sh", *map(str, arguments)]), capture_output=True, text=True, timeout=60
            )
            return box

        yield make


@pytest.fixture
def owner(tmp_path, monkeypatch):
    home = tmp_path / "owner"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    return home


class Recorder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path, self.headers, body))
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in self.server.pieces():
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    do_POST = do_GET

    def do_CONNECT(self):
        """Plays both an upstream proxy and the host behind it."""
        self.server.seen.append((self.command, self.path, self.headers, b""))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.close_connection = False

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    """A web server on the host's loopback that remembers its requests."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.seen, server.pieces, server.port = [], lambda: [b"hello"], server.server_address[1]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
