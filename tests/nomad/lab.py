"""A real Nomad cluster on one machine, with ACLs and mutual TLS, that needs no privilege.

The server and the coordinator share a network namespace. Each worker has its own, joined to it by a veth pair, and
its own process ids and view of the files. Nothing in the lab has a route to anywhere else.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from tests.support.factory import AGENT, FACTORY, Shop

SERVER = "10.0.0.1"
SLOT_MB = 1000
NAMESPACE = "factory"
MANUAL = Path(__file__).parents[2] / "docs/scaling.md"
PROGRAM = Path(sys.executable).with_name("factory-worker")
LISTEN = f"""
import socket
listener = socket.create_server(("{SERVER}", 0))
socket.send_fds(socket.socket(fileno=0), [b"!"], [listener.fileno()])
"""


def until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (found := condition()):
        assert time.monotonic() < deadline, "the lab is still waiting"
        time.sleep(0.1)
    return found


def manuals_policy():
    return re.search(r"```hcl\n(# factory-policy.*?)```", MANUAL.read_text(), re.DOTALL)[1]


def _forward(listener, port):
    def pump(source, sink):
        with suppress(OSError), source:
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    with suppress(OSError):
        while True:
            ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
            for pair in (ends, ends[::-1]):
                threading.Thread(target=pump, args=pair, daemon=True).start()


class Lab(ExitStack):
    def __init__(self, folder, acls=True, grace=120):
        """A silent worker is lost after about `grace` seconds. On a busy machine, a sound one is silent for a few."""
        super().__init__()
        self.folder, self.acls, self.grace, self.workers = Path(folder), acls, grace, {}
        self.private = self.folder / "coordinator"
        self._program = str(Path(shutil.which("nomad")).resolve())
        self._path = f"{os.environ['PATH']}:/usr/sbin:/sbin"

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            (self.private / "tls").mkdir(parents=True)
            self._make_network()
            self._make_certificates()
            self.start_server()
            self._make_token()
            undo.pop_all()
        return self

    # The network

    def _make_network(self):
        holder = ["unshare", "--map-root-user", "--net", "sh", "-c", "echo && cat"]
        keeper = self.enter_context(subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        keeper.stdout.readline()
        self.inside = ["nsenter", "--preserve-credentials", f"--target={keeper.pid}", "--user", "--net"]
        self.ip("link set lo up", f"address add {SERVER} dev lo")

    def ip(self, *commands, of=None):
        enter = ["nsenter", f"--target={of}", "--net"] if of else []
        argv = [*self.inside, *enter, "ip", "-batch", "-"]
        subprocess.run(argv, input="\n".join(commands), text=True, check=True, env={"PATH": self._path})

    def expose(self, url):
        """The URL at which workers reach a server on the test's own loopback."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            subprocess.run([*self.inside, sys.executable, "-c", LISTEN], stdin=theirs, check=True)
            listener = self.enter_context(socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0]))
        self.callback(listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=_forward, args=(listener, urlsplit(url).port), daemon=True).start()
        return f"http://{SERVER}:{listener.getsockname()[1]}"

    # The server

    def nomad(self, *args, check=True, **options):
        """Nomad's own CLI, as the cluster's administrator."""
        options = {"env": self._admin, "cwd": self.private / "tls", "capture_output": True, "text": True, **options}
        done = subprocess.run([*self.inside, self._program, *args], **options)
        assert not (check and done.returncode), done.stderr
        return done.stdout if done.returncode == 0 else None

    def api(self, path):
        return json.loads(self.nomad("operator", "api", f"/v1/{path}", check=False) or "null")

    def _make_certificates(self):
        tls = self.private / "tls"
        self.variables = {
            "NOMAD_CACERT": str(tls / "nomad-agent-ca.pem"),
            "NOMAD_CLIENT_CERT": str(tls / "global-cli-nomad.pem"),
            "NOMAD_CLIENT_KEY": str(tls / "global-cli-nomad-key.pem"),
            "NOMAD_TLS_SERVER_NAME": "server.global.nomad",
        }
        self.address = f"https://{SERVER}:4646"
        self._admin = {"PATH": self._path, "NOMAD_ADDR": self.address, **self.variables}
        self.nomad("tls", "ca", "create")
        for kind in ("-server", "-client", "-cli"):
            self.nomad("tls", "cert", "create", kind)

    def agent(self, folder, kind, address, **settings):
        """The command for an agent that asks no cloud, Consul or update server anything."""
        (folder / "tls").mkdir(parents=True, exist_ok=True)
        files = {
            "ca_file": "nomad-agent-ca",
            "cert_file": f"global-{kind}-nomad",
            "key_file": f"global-{kind}-nomad-key",
        }
        files = {key: str(shutil.copy(self.private / f"tls/{name}.pem", folder / "tls")) for key, name in files.items()}
        config = {
            "name": folder.name,
            "data_dir": str(folder / "data"),
            "bind_addr": address,
            "disable_update_check": True,
            "consul": {"auto_advertise": False, "server_auto_join": False, "client_auto_join": False},
            "acl": {"enabled": self.acls},
            "tls": {"http": True, "rpc": True, "verify_server_hostname": True, "verify_https_client": True, **files},
            **settings,
        }
        (folder / "agent.json").write_text(json.dumps(config))
        return [self._program, "agent", f"-config={folder / 'agent.json'}"]

    def spawn(self, folder, argv, **options):
        with (folder / "agent.log").open("a") as log:
            box = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--unshare-pid"]
            argv = [*self.inside, *box, *map(str, argv)]
            process = subprocess.Popen(argv, env={"PATH": self._path}, stdout=log, stderr=log, **options)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def start_server(self):
        folder = self.private / "server"
        server = {
            "enabled": True,
            "bootstrap_expect": 1,
            "min_heartbeat_ttl": "2s",
            "heartbeat_grace": f"{self.grace}s",
        }
        self.server = self.spawn(folder, self.agent(folder, "server", SERVER, server=server))
        until(lambda: ":4647" in (self.nomad("operator", "api", "/v1/status/leader", check=False) or ""))

    def kill_server(self):
        self.server.kill()
        until(lambda: self.nomad("operator", "api", "/v1/status/leader", check=False) is None)

    def _make_token(self):
        if self.acls:
            secret = json.loads(until(lambda: self.nomad("acl", "bootstrap", "-json", check=False)))["SecretID"]
            self._admin["NOMAD_TOKEN"] = secret
            self.variables["NOMAD_TOKEN"] = self.token("factory", manuals_policy())
        self.nomad("namespace", "apply", NAMESPACE)
        self.variables["NOMAD_NAMESPACE"] = self._admin["NOMAD_NAMESPACE"] = NAMESPACE

    def token(self, name, policy):
        self.nomad("acl", "policy", "apply", name, "-", input=policy)
        return json.loads(self.nomad("acl", "token", "create", f"-policy={name}", "-json"))["SecretID"]

    def jobs(self):
        return [job["ID"] for job in self.api(f"jobs?namespace={NAMESPACE}")]

    # Workers

    def add_workers(self, *names, slots=4, program=PROGRAM, env=None):
        for name in names:
            self.workers[name] = Worker(self, name, f"10.0.0.{len(self.workers) + 2}", slots, program, env or {})
        for name in names:
            self.workers[name].until("ready")

    def shop(self, name="shop", **options):
        """Its agents' script and signals are on every worker, as an agent's CLI would be. Nothing else of it is."""
        shop = Shop(self.private / name, agents=self.folder / "agents" / name, **options)
        shop.command = [*self.inside, *FACTORY]
        shop.env |= self.variables
        limits = shop.config["limits"] | {"run_memory_mb": SLOT_MB}
        shop.configure(launcher="nomad", nomad_address=self.address, max_agents=8, limits=limits)
        return self.enter_context(shop)


def _is_agent(process):
    with suppress(psutil.Error):
        return process.cmdline()[1:4] == ["-I", "-S", str(AGENT)]
    return False


class Worker:
    def __init__(self, lab, name, address, slots, program, env):
        self.lab, self.name, self.folder = lab, name, lab.folder / name
        self.home = self.folder / "home/.local/share/factory"
        client = {
            "enabled": True,
            "servers": [f"{SERVER}:4647"],
            "network_interface": "eth0",
            "memory_total_mb": slots * SLOT_MB + 200,
            "cpu_total_compute": 10_000,
            "meta": {"factory": str(program)},
            "options": {
                "driver.allowlist": "raw_exec",
                "fingerprint.denylist": "env_aws,env_gce,env_azure,env_digitalocean,consul,vault",
            },
        }
        plugin = [{"raw_exec": [{"config": [{"enabled": True}]}]}]
        agent = lab.agent(self.folder, "client", address, client=client, plugin=plugin)
        for each in (self.folder / "home", lab.folder / "agents"):
            each.mkdir(exist_ok=True)
        info, tell = os.pipe()
        box = ["--unshare-user", "--uid", 1000, "--gid", 1000, "--unshare-net", "--proc", "/proc", "--info-fd", tell]
        box += ["--tmpfs", "/sys/fs/cgroup", "--tmpfs", lab.folder, "--setenv", "HOME", self.folder / "home"]
        box += ["--bind", self.folder, self.folder, "--ro-bind", lab.folder / "agents", lab.folder / "agents"]
        box += [word for pair in env.items() for word in ("--setenv", *pair)]
        once_wired = ["sh", "-c", 'read -r _ && exec "$@"', "-"]
        self._box = lab.spawn(self.folder, [*box, *once_wired, *agent], pass_fds=[tell], stdin=subprocess.PIPE)
        os.close(tell)
        with os.fdopen(info) as pipe:
            self.pid = json.load(pipe)["child-pid"]
        lab.ip(
            f"link add {name} type veth peer eth0 netns {self.pid}", f"address add {SERVER} peer {address} dev {name}"
        )
        lab.ip("link set eth0 up", f"address add {address} peer {SERVER} dev eth0", of=self.pid)
        self.reconnect()
        self._box.stdin.write(b"\n")
        self._box.stdin.close()

    @property
    def node(self):
        return next((node for node in self.lab.api("nodes") or () if node["Name"] == self.name), {})

    def until(self, status):
        """A ready worker has reported its driver too."""
        until(lambda: (node := self.node).get("Status") == status and (node["Drivers"] or {}).get("raw_exec"))

    def take_work(self, willing):
        self.lab.nomad("node", "eligibility", "-enable" if willing else "-disable", self.node["ID"])

    def workspaces(self):
        return sorted(path.name for path in self.home.glob("coordinators/*/*/work/*"))

    def agents(self):
        """The scripted agents that are alive in it."""
        with suppress(psutil.Error):
            return [each for each in psutil.Process(self.pid).children(recursive=True) if _is_agent(each)]
        return []

    def cut_off(self):
        self.lab.ip(f"link set {self.name} down")

    def reconnect(self):
        self.lab.ip(f"link set {self.name} up")

    def kill(self):
        """As a power cut would: every process in it ends at once."""
        os.kill(self.pid, signal.SIGKILL)
        self._box.wait()
