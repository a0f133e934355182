import itertools
import json
import subprocess
import sys
import textwrap
import time
import uuid
from contextlib import suppress

import msgspec
import psutil
import pytest

from factory.domain.checks import Recipe
from factory.domain.config import ProjectConfig, RoleConfig, RuntimeConfig
from factory.domain.packet import Packet, TaskBrief
from factory.domain.usage import Allowance
from factory.runs.jobs import AgentJob, CheckJob, Site, Source
from factory.runs.supervisor.agent import supervise
from factory.runs.supervisor.check import run_check
from tests.support import repos

# An agent is a shell script. $turn counts its starts in one workspace, and $packet is what it was sent.
PRELUDE = """
packet=$(cat); echo >>~/turns; turn=$(wc -l <~/turns)
finish() { echo '{"status": "done", "summary": ""}'; }
work() { echo "$turn" >"${1:-work.txt}"; git add -A; git commit -qm Work; }
told() { case "$packet" in *"$1"*) ;; *) echo "was not told: $1" >&2; exit 1 ;; esac; }
"""

SUPERVISOR = """
import json, pathlib, sys, msgspec
from factory.runs.jobs import AgentJob, CheckJob, Site
job, site = sys.argv[1], Site(*map(pathlib.Path, json.loads(sys.argv[2])), ())
if "recipe" in json.loads(job):
    from factory.runs.supervisor.check import run_check
    report = run_check(msgspec.json.decode(job, type=CheckJob), site)
else:
    from factory.runs.supervisor.agent import supervise
    report = supervise(msgspec.json.decode(job, type=AgentJob), site, None)
peak = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
print(json.dumps({**msgspec.to_builtins(report), "peak_kb": peak, "modules": list(sys.modules)}))
"""


class Coordinator:
    def __init__(self):
        self.denials, self.inbox = [], []

    def denied(self, tool, call, reason):
        self.denials.append((tool, call, reason))

    def messages(self):
        messages, self.inbox = self.inbox, []
        return messages


class Shop:
    """A project, and the jobs that are run on it. `site` is the latest job's."""

    def __init__(self, root):
        self.repo = repos.make_repo(root / "the shop", {"app.txt": "1\n", "deps.lock": "a\n", ".gitignore": "out/\n"})
        self.home, self.base = root / "factory home", repos.head(self.repo)
        self.objects = self.repo / ".git/objects"
        self.coordinator = Coordinator()
        self.project, self.sandboxed = {}, True
        self.nap = f"600.{uuid.uuid4().int % 10**9}"
        """`sleep` this long, and `sleepers` finds it."""
        self._runs = itertools.count(1)

    def land(self, files):
        self.base = self.candidate(files)

    def candidate(self, files):
        repos.git(self.repo, "checkout", "-q", "--detach", self.base)
        return repos.commit(self.repo, files)

    def source(self, commit=None, branch=None):
        project = ProjectConfig(str(self.repo), **self.project)
        return Source(project, self.sandboxed, commit or self.base, self.base, "main", branch)

    def new_site(self, holder=None):
        run = f"R-{next(self._runs)}"
        places = (self.home / "work" / (holder or run), self.home / "runs" / run, self.home / "cache")
        self.site = Site(self.objects, *places, (self.home, self.repo))
        return self.site

    def check_job(self, check, commit=None, patience=60, **recipe):
        return CheckJob(self.source(commit), Recipe(check, **recipe), patience)

    def check(self, *args, **options):
        return run_check(self.check_job(*args, **options), self.new_site())

    def agent_job(self, script, role="coder", commit=None, **options):
        task = TaskBrief("T-0001", "Work", "", ())
        job = AgentJob(
            self.source(commit, "factory/t-0001" if role == "coder" else None),
            Packet(role, "R-1", None, task, "Instructions", "The whole prompt", "What is new", {}),
            RuntimeConfig("command", ("sh", "-ec", PRELUDE + textwrap.dedent(script))),
            RoleConfig(),
            Allowance(5, 1000),
            patience=60,
            stale_trees=(repos.head(self.repo, f"{self.base}^{{tree}}"),),
        )
        return msgspec.structs.replace(job, **options)

    def agent(self, script, role="coder", **options):
        return supervise(self.agent_job(script, role, **options), self.new_site(role), self.coordinator)

    def spawn(self, job):
        """A supervisor in a process of its own."""
        site = json.dumps([str(path) for path in self.new_site()[:4]])
        argv = [sys.executable, "-c", SUPERVISOR, msgspec.json.encode(job).decode(), site]
        return subprocess.Popen(argv, stdout=subprocess.PIPE)

    def saved(self, revision):
        """A file from the latest run's bundle."""
        repos.git(self.repo, "fetch", "-q", self.site.output / "work.bundle", "+refs/*:refs/saved/*")
        return repos.git(self.repo, "show", revision)

    def output(self, name):
        return (self.site.output / name).read_text()

    def sleepers(self):
        return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", self.nap]]

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    yield shop
    for leftover in shop.sleepers():
        with suppress(psutil.NoSuchProcess):  # It was on its way out.
            leftover.kill()
