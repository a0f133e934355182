"""Claude Code renews a saved login at its provider. A loopback proxy that answers for every host stands in for it."""

import json
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec.structs import replace

from factory.runtimes.base import RuntimeFailure
from tests.demo.refusals import unauthorized
from tests.runtimes.bench import Bench


class Provider(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        with suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Provider(inner, self.client_address, self.server)

    def do_POST(self):
        request = self.rfile.read(int(self.headers["content-length"]))
        if not self.path.endswith("/oauth/token"):
            return self.send_error(404)
        self.server.renewals.append(json.loads(request)["refresh_token"])
        time.sleep(1)  # Long enough for the other run to want a renewal too.
        tokens = {"access_token": "new", "refresh_token": "second", "expires_in": 36000, "scope": "user:inference"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        return self.wfile.write(json.dumps(tokens).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(owner, monkeypatch):
    key, certificate = owner / "key.pem", owner / "certificate.pem"
    names = "subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext", names]
    subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.tls, server.renewals = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
        server.tls.load_cert_chain(certificate, key)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(certificate))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{server.server_port}")
        yield server
        server.shutdown()


def save_login(owner, monkeypatch, **oauth):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    draft = owner / ".claude/draft"
    draft.parent.mkdir(exist_ok=True)
    draft.write_text(json.dumps({"claudeAiOauth": {"scopes": ["user:inference"], **oauth}}))
    return draft.replace(draft.with_name(".credentials.json"))


def test_two_runs_renew_an_expired_login_once_and_the_owner_keeps_it(tmp_path, owner, model, provider, monkeypatch):
    store = save_login(owner, monkeypatch, accessToken="old", refreshToken="first", expiresAt=1000)
    benches = [Bench(tmp_path / role, model) for role in ("reviewer", "qa")]
    for bench in benches:
        bench.config = replace(bench.config, env=("https_proxy", "HTTPS_PROXY"))
        bench.ports = (provider.server_port,)
    with ThreadPoolExecutor() as pool:
        list(pool.map(Bench.run, benches))
    assert provider.renewals == ["first"]
    assert [request.headers["authorization"] for request in model.requests] == ["Bearer new"] * 2
    assert json.loads(store.read_text())["claudeAiOauth"]["refreshToken"] == "second"


def test_a_login_that_the_owner_renews_in_mid_run_is_not_called_expired(bench, owner, monkeypatch):
    def renewed_elsewhere(conversation):
        save_login(owner, monkeypatch, accessToken="new")
        return unauthorized()

    save_login(owner, monkeypatch, accessToken="old")
    bench.model.script = renewed_elsewhere
    with pytest.raises(RuntimeFailure, match="renewed during the run") as failure:
        bench.run()
    assert failure.value.ending == "fault"
