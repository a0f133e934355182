"""Who may see what, on a real server."""

import asyncio
import os
import signal
import socket
import stat
import subprocess

import psutil
import pytest
from starlette.responses import Response

from factory.host import token
from factory.web import peer
from factory.web.door import Door
from factory.web.visit import twin_of
from tests.support.factory import FACTORY
from tests.web.site import serving


def test_without_the_token_no_page_twin_or_stream_gives_any_data(demo):
    pages = list(demo.tour().values())
    locked = demo.get("/", {}).text
    cookie = demo.get(f"/?token={demo.token}", {}).headers["set-cookie"].partition("=")[0]
    for path in [*pages, *map(twin_of, pages), "/events", "/tasks/T-9999", "/nowhere"]:
        for query, headers in [
            ("", {}),
            ("?token=", {}),
            (f"?token={demo.token[:-1]}", {}),
            ("?token=%C3%A9", {}),
            ("", {"Authorization": "Bearer "}),
            ("", {"Cookie": f"{cookie}=wrong"}),
        ]:
            answer = demo.get(path + query, headers)
            assert (answer.status, answer.text) == (401, locked)
    assert "factory status" in locked
    assert "shop" not in locked


def test_the_url_trades_its_token_for_a_cookie(demo):
    answer = demo.get(f"/tasks?status=held&token={demo.token}", {})
    assert (answer.status, answer.headers["location"]) == (303, "/tasks?status=held")
    cookie = answer.headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and demo.token not in cookie
    assert "legacy_orders" in demo.get("/tasks?status=held", {"Cookie": cookie.partition(";")[0]}).text


def test_the_kernel_says_whose_a_connection_is():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        assert peer.account(client.getsockname(), server.getsockname()) == os.geteuid()
        assert peer.account(("127.0.0.1", 0), server.getsockname()) is None


def test_a_cookie_is_good_only_from_the_account_that_traded_for_it(monkeypatch):
    """Only root can act as a second account, so here a client's port stands for its uid."""
    monkeypatch.setattr(peer, "account", lambda client, _: client[1])
    door = Door(Response("data"), "secret", (), "locked")

    def ask(uid, query=b"", cookie=b""):
        sent = asyncio.Queue()
        scope = {"type": "http", "method": "GET", "path": "/", "query_string": query, "client": ("", uid)}
        scope |= {"server": ("", 0), "headers": [(b"host", b"localhost"), (b"cookie", cookie)]}
        asyncio.run(door(scope, None, sent.put))
        return sent.get_nowait()

    cookie = dict(ask(1000, b"token=secret")["headers"])[b"set-cookie"].partition(b";")[0]
    assert [ask(uid, cookie=cookie)["status"] for uid in (1000, 1001, None)] == [200, 401, 401]


def test_the_trade_stays_on_this_host(demo):
    assert demo.get(f"/%2Felsewhere.example?token={demo.token}", {}).headers["location"] == "/elsewhere.example"


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9999", 200),
        ("[::1]:80", 200),
        ("[::1]", 200),
        ("factory.example", 200),
        ("other.example", 421),
        ("localhost.other.example:80", 421),
        ("localhost:80@other.example", 421),
        ("", 421),
    ],
)
def test_only_loopback_and_allowed_names_are_answered(demo, host, status):
    assert demo.get("/", demo.signed | {"Host": host}).status == status


def test_it_listens_on_loopback_only(demo):
    listening = [each.laddr for each in psutil.Process(demo.process.pid).net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", demo.port)]


def test_it_answers_get_and_head_only(demo):
    for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
        assert demo.get("/tasks", method=method).status == 405
    for path in ("/tasks", "/events"):
        assert demo.get(path, method="HEAD")[::2] == (200, "")


def test_every_answer_has_the_strict_policy(demo):
    for answer in (demo.get("/"), demo.get("/", {}), demo.get("/nowhere"), demo.get("/static/live.js")):
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_health_and_the_manifest_need_no_token(demo):
    assert demo.get("/healthz", {})[::2] == (200, "ok\n")
    for icon in demo.json("/manifest.webmanifest")["icons"]:
        assert demo.get(icon["src"], {}).status == 200


def test_no_path_leads_to_other_files(demo):
    for path in (
        "/static/../templates/page.html",
        "/static/%2e%2e/templates/page.html",
        "/runs/..%2Ftoken",
        "/runs/..",
    ):
        assert demo.get(path).status in (400, 404)


def test_a_link_in_a_runs_folder_is_not_followed(home, site, coder, tmp_path):
    (tmp_path / "private").write_text('{"kind": "say", "text": "private words"}\n')
    (home.run(coder.run) / "transcript.jsonl").symlink_to(tmp_path / "private")
    assert site.json("/runs/R-00001.json")["run"]["transcript"]["lines"] == []


def test_the_token_lasts_and_stays_out_of_a_quiet_servers_output(home):
    with serving(home) as first:
        assert token.address(home).url == first.url
        assert f"-L {first.port}:127.0.0.1:{first.port}" in token.address(home).tunnel
    assert token.address(home) is None
    assert stat.S_IMODE((home.root / "token").stat().st_mode) == 0o600
    with serving(home, "--quiet") as second:
        assert second.get(f"/?token={first.token}", {}).status == 303
        second.process.terminate()
        assert first.token not in second.url + second.process.stdout.read()


def test_an_emptied_token_file_opens_nothing(home):
    home.create()
    (home.root / "token").touch()
    refused = _serve(home, 0)
    assert refused.returncode == 2 and "delete it" in refused.stderr


def test_a_port_in_use_is_one_line(demo, home):
    refused = _serve(home, demo.port)
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)
    assert "--port" in refused.stderr


def test_stopping_the_server_ends_its_streams(site):
    with site.stream() as stream:
        stream.readline()
        site.process.send_signal(signal.SIGTERM)
        assert stream.read().endswith(b"\n\n")  # A stream that was cut off would raise.


def _serve(home, port):
    env = {**os.environ, "FACTORY_HOME": str(home.root)}
    return subprocess.run([*FACTORY, "serve", "--port", str(port)], env=env, capture_output=True, text=True, timeout=60)
