import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def listener(shop):
    """A web server on this machine's loopback, and no proxy of the owner's that a request could go on to."""
    shop.env = {name: value for name, value in shop.env.items() if not name.lower().endswith("_proxy")}
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.seen, server.host = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
