import shlex
import socket
import ssl
import subprocess
import sys
import threading

import pytest

from factory.domain.errors import BadInput
from factory.host.sandbox import ModelEndpoint, proxy
from factory.host.sandbox.hosts import Host, HostPolicy, HostRefused, is_local

# Prints the status and the body. Arguments: where to connect, the target, and optionally a tunnel or a body.
CLIENT = """
import http.client, os, sys
via, target, how = (*sys.argv[1:], "")[:3]
connection = http.client.HTTPConnection((os.environ["http_proxy"] if via == "proxy" else via).removeprefix("http://"))
if how == "tunnel":
    connection.set_tunnel(target)
    target = "/"
body = b"x" * 300_000 if how == "post" else None
headers = {"X-Api-Key": "added-outside-the-sandbox", "Authorization": "the agent's own"}
connection.request("POST" if body else "GET", target, body, headers)
response = connection.getresponse()
print(response.status, flush=True)
while block := response.read1():
    print(block.decode(), flush=True)
"""
FETCH = [sys.executable, "-ISc", CLIENT]


def fetch(box, *arguments):
    return box.sh(f'{shlex.join(FETCH)} "$@" 2>&1', *arguments).stdout


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """Names under .test lead to the host's loopback, and those under .invalid nowhere. No query leaves the machine."""
    names, real = [], socket.getaddrinfo

    def resolve(name, *args, **kwargs):
        names.append(name)
        if name.endswith(".invalid"):
            raise socket.gaierror("no such name")
        return real("127.0.0.1", *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return names


def test_a_listener_outside_the_allow_list_is_out_of_reach_and_named(box_for, server, looked_up):
    box, host = box_for(network=["other.test"]), f"shop.test:{server.port}"
    assert "ConnectionRefusedError" in fetch(box, f"127.0.0.1:{server.port}", "/")
    assert f"403\nThe factory's sandbox refused {host}" in fetch(box, "proxy", f"http://{host}/")
    assert f"403 The factory's sandbox refused {host}" in fetch(box, "proxy", host, "tunnel")
    assert (box.refused_hosts, server.seen, looked_up) == ([host], [], [])


def test_an_allowed_host_is_reached_plainly_and_by_tunnel(box_for, server):
    host = f"shop.test:{server.port}"
    box = box_for(network=[host])
    assert fetch(box, "proxy", f"http://{host}/a?b", "post") == fetch(box, "proxy", host, "tunnel") == "200\nhello\n"
    _, path, headers, body = server.seen[0]
    assert (path, headers["Host"], len(body)) == ("/a?b", host, 300_000)


@pytest.mark.parametrize("kind", ["wildcard", "open"])
def test_only_an_exact_entry_may_lead_to_this_machine(box_for, server, kind):
    box = box_for(network="open" if kind == "open" else [f"*.shop.test:{server.port}"])
    assert "leads to this machine" in fetch(box, "proxy", f"http://a.shop.test:{server.port}/")
    assert "ConnectionRefusedError" in fetch(box, f"127.0.0.1:{server.port}", "/")
    assert server.seen == []


def test_the_hosts_abstract_sockets_are_out_of_reach_even_with_an_open_network(box_for, tmp_path):
    name = f"\0factory-test-{tmp_path.name}-{id(tmp_path)}"
    with socket.create_server(name, family=socket.AF_UNIX):
        connect = f"import socket; socket.socket(socket.AF_UNIX).connect({name!r})"
        assert "ConnectionRefusedError" in box_for(network="open").sh('"$1" -c "$2"', sys.executable, connect).stderr


@pytest.mark.parametrize(
    ("entry", "host", "allowed"),
    [
        ("shop.test", "SHOP.test.:443", True),
        ("shop.test", "shop.test:80", True),
        ("shop.test", "shop.test:22", False),
        ("shop.test", "a.shop.test:443", False),
        ("shop.test:8443", "shop.test:443", False),
        ("*.shop.test", "a.b.shop.test:443", True),
        ("*.shop.test", "shop.test:443", False),
        ("*.shop.test", "workshop.test:443", False),
        ("[::1]:8080", "[::1]:8080", True),
    ],
)
def test_allow_list_entries(entry, host, allowed):
    policy = HostPolicy([entry])
    if allowed:
        policy.admit(Host.parse(host))
    else:
        with pytest.raises(HostRefused):
            policy.admit(Host.parse(host))
    assert bool(policy.refused) != allowed


@pytest.mark.parametrize("address", ["127.0.0.2", "::1", "::ffff:127.0.0.1", "0.0.0.0", "169.254.1.1", "fe80::1"])
def test_addresses_of_this_machine_and_its_link_are_known_without_dialling(address):
    assert is_local(address)


@pytest.mark.parametrize("entry", ["https://shop.test", "*", "", "shop.test:0", "shop.test:70000", "a b"])
def test_a_malformed_entry_is_refused(entry):
    with pytest.raises(BadInput, match="allow_hosts"):
        HostPolicy([entry])


def test_a_malformed_or_unknown_host_gets_an_answer(box_for):
    box = box_for(network="open")
    assert fetch(box, "proxy", "http://me@shop.test/").startswith("400")
    assert fetch(box, "proxy", "http://shop.invalid/").startswith("502")


def test_the_owners_own_proxy_is_used_and_its_password_stays_outside(box_for, server, monkeypatch):
    for name in ("HTTPS_PROXY", "HTTP_PROXY"):
        monkeypatch.setenv(name, f"http://me:canary@127.0.0.1:{server.port}")
    box = box_for(network=["shop.invalid"])
    assert fetch(box, "proxy", "shop.invalid:443", "tunnel") == fetch(box, "proxy", "http://shop.invalid/a")
    logins = [(path, headers["Proxy-Authorization"]) for _, path, headers, _ in server.seen]
    login = "Basic bWU6Y2FuYXJ5"
    assert logins == [("shop.invalid:443", login), ("/", None), ("http://shop.invalid/a", login)]
    assert "canary" not in box.sh("env").stdout


def test_a_named_port_appears_inside(box_for, server):
    assert fetch(box_for(ports=[server.port]), f"localhost:{server.port}", "/") == "200\nhello\n"


@pytest.mark.parametrize("enabled", [True, False])
def test_the_models_key_is_added_outside_and_its_answer_streams(box_for, server, enabled):
    first_seen = threading.Event()

    def pieces():
        yield b"first"
        yield b"second" if first_seen.wait(20) else b"buffered"

    server.pieces = pieces
    box = box_for(enabled=enabled, model=ModelEndpoint(f"http://model.test:{server.port}/api", "canary"))
    address, slash, prefix = box.model_url.removeprefix("http://").partition("/")
    argv = box.argv([*FETCH, address, f"{slash}{prefix}/v1/messages?beta=true", "post"])
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as client:
        assert [client.stdout.readline(), client.stdout.readline()] == ["200\n", "first\n"]
        first_seen.set()
        assert client.stdout.read() == "second\n"
    _, path, headers, body = server.seen[0]
    assert (path, len(body)) == ("/api/v1/messages?beta=true", 300_000)
    assert (headers.get_all("x-api-key"), headers["Authorization"]) == (["canary"], None)
    assert "canary" not in box.sh("env").stdout + " ".join(argv)


@pytest.mark.parametrize(("name", "status"), [("model.test", "200"), ("impostor.test", "502")])
def test_the_key_is_sent_only_to_a_host_with_a_valid_certificate(box_for, server, tmp_path, monkeypatch, name, status):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=model.test"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.get_request = lambda: (context.wrap_socket(server.socket.accept()[0], server_side=True), ("", 0))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    proxy._tls.cache_clear()
    box = box_for(model=ModelEndpoint(f"https://{name}:{server.port}", "canary"))
    assert fetch(box, box.model_url, "/v1/models").startswith(status)
    assert len(server.seen) == (status == "200")


@pytest.mark.parametrize("target", ["http://other.test/", "/../admin", "/%2e%2e/admin"])
def test_the_key_goes_nowhere_but_under_the_models_url(box_for, server, target):
    box = box_for(model=ModelEndpoint(f"http://model.test:{server.port}/api", "canary"))
    assert fetch(box, box.model_url, target).startswith("403")
    assert server.seen == []


@pytest.mark.parametrize("enabled", [True, False])
def test_the_inside_reaches_a_socket_however_long_the_workspaces_path(box_for, enabled):
    box = box_for(enabled=enabled)
    host, inside = box.socket("guard")
    send = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); s.send(b'hi')"
    with socket.create_server(str(host), family=socket.AF_UNIX) as listener:
        assert box.sh('"$1" -c "$2" "$3"', sys.executable, send, inside).returncode == 0
        with listener.accept()[0] as connection:
            assert connection.recv(2) == b"hi"
