"""A real factory over a real repository, driven through the CLI. Only its agents are scripted: see agent.py."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import closing
from pathlib import Path

import tomlkit

from factory.host import processes
from factory.host.home import Home
from factory.store import Store
from tests.support import repos

FACTORY = [sys.executable, "-P", "-m", "factory"]
AGENT = Path(__file__).with_name("agent.py")
CHECK = "! grep -rl --exclude-dir=.git BROKEN ."
"""Red when any file says BROKEN."""


class Shop:
    """Use as a context manager: on the way out it ends whatever it started."""

    def __init__(self, folder, files=None, branch="main", agents=None):
        self.folder = Path(folder)
        self.repo = repos.make_repo(self.folder / "shop", files, branch)
        self.home = Home(self.folder / "factory")
        self.env = {**os.environ, "FACTORY_HOME": str(self.home.root)}
        agents = agents or self.folder / "agents"
        self.script, self.signals = agents / "script.py", agents / "signals"
        self.signals.mkdir(parents=True)
        self.command = FACTORY
        self._started = []
        self.agents("")
        command = [sys.executable, "-I", "-S", str(AGENT), str(self.script)]
        self.config = {
            "runtime": "scripted",
            "limits": {"max_load": 1000},
            "runtimes": {"scripted": {"kind": "command", "command": command}},
            "projects": {"shop": {"repo": str(self.repo), "check": CHECK, "readable": [str(self.signals)]}},
        }
        self.configure()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()
        if self.home.database.exists() and self.home.database.read_bytes()[68:72] == b"FCTY":
            with self.store() as store:
                for run in store.active_runs():
                    if run.process:
                        processes.kill_tree(run.process)

    # Arranging

    def agents(self, source):
        """Python that overrides some of agent.py's roles."""
        self.script.write_text(textwrap.dedent(source))

    def configure(self, **settings):
        self.config |= settings
        self.home.create()
        (draft := self.home.config.with_suffix(".new")).write_text(tomlkit.dumps(self.config))
        draft.replace(self.home.config)

    def project(self, **settings):
        """None removes a key."""
        merged = self.config["projects"]["shop"] | settings
        self.config["projects"]["shop"] = {key: value for key, value in merged.items() if value is not None}
        self.configure()

    def signal(self, name):
        (self.signals / name).touch()

    def until_signal(self, name):
        """A shell command that waits for a signal, for use in a check."""
        return f"until [ -e '{self.signals / name}' ]; do sleep 0.02; done"

    # Acting

    def __call__(self, *args, expect=0, timeout=120, **options):
        options = {"cwd": self.folder, "env": self.env, "input": "", **options}
        done = subprocess.run(
            [*self.command, *map(str, args)], capture_output=True, text=True, timeout=timeout, **options
        )
        assert expect in (None, done.returncode), f"factory {args}: {done.returncode}\n{done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def add(self, title="Add a file", *options):
        return self.json("task", "add", title, "--project", "shop", *options)["id"]

    def run(self, *args, expect=0):
        return self("run", *args, expect=expect)

    def start(self, *args):
        """`factory run` in the background, with its output in run.log."""
        with (self.folder / "run.log").open("a") as log:
            process = subprocess.Popen(
                [*self.command, "run", *args],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self._started.append(process)
        return process

    def until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not (found := condition()):
            assert time.monotonic() < deadline, f"still waiting\n{self('log').stdout}{self('status').stdout}"
            time.sleep(0.03)
        return found

    # Looking, in this process, since polling through the CLI would be slow

    def store(self):
        return closing(Store.open(self.home.database))

    def task(self, id="T-0001"):
        """`{id, title, status, reason, ...}`."""
        from factory.reports import listings

        with self.store() as store:
            return next(each for each in listings.tasks(store, -1) if each["id"] == id)

    def status(self, id="T-0001"):
        return self.task(id)["status"]

    def runs(self, role=None, **filters):
        from factory.reports import listings

        with self.store() as store:
            return listings.runs(store, -1, chores=role is not None, role=role, **filters)

    def running(self, role):
        """Its runs that have got as far as starting their agent or command."""
        begun = [run for run in self.runs(role) if (self.home.run(run["id"]) / "progress.json").exists()]
        return [run for run in begun if not run["ended"]]

    def facts(self, kind):
        with self.store() as store:
            return [row.event.fact for row in store.rows("kind = ?", kind)]

    def packet(self, run):
        return json.loads((self.home.run(run["id"]) / "packet.json").read_text())

    def landed(self, branch="main"):
        """The tasks on the base, oldest first."""
        layout = "--format=%(trailers:key=Factory-Task,valueonly)"
        return repos.git(self.repo, "log", "--first-parent", "--reverse", layout, branch).split()
