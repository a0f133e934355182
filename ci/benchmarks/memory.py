"""A supervisor's peak memory while 200 MB passes through it: the kernel's high-water mark for its own process.

One task goes through a real factory, with the sandbox on. Its coder is the real Claude Code binary, behind a relay that
repeats one of its messages until the stream is that long: no model's context would hold it. Its reviewer is a
`command` agent that prints as much, and so does its check.
"""

import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from ci.benchmarks import Row
from factory.demo.model import say
from factory.runtimes.claude.program import bundled
from tests.support.claude import commit, on_claude
from tests.support.factory import Shop

MEGABYTES = 200
LINE = "All work and no play makes a long transcript."
RELAY = """
import subprocess, sys
size, *claude = sys.argv[1:]
for line in subprocess.Popen(claude, stdout=subprocess.PIPE).stdout:
    flood = line.startswith(b'{"type":"assistant"') and b"no play" in line
    for _ in range(int(size) // len(line) + 1 if flood else 1):
        sys.stdout.buffer.write(line)
    sys.stdout.flush()
"""
WHAT = {"coder": "of Claude Code's transcript", "reviewer": "of a `command` agent's output", "check": "of check output"}


def measure(folder):
    flood = f"yes '{LINE}' | head -c {MEGABYTES * 10**6}"
    (relay := folder / "relay.py").write_text(RELAY)
    with Shop(folder) as shop, on_claude(shop, coder=coder):
        relayed = [sys.executable, "-I", "-S", str(relay), str(MEGABYTES * 10**6), str(bundled())]
        shop.config["runtimes"]["claude"]["command"] = relayed
        shop.configure(runtime="scripted", roles={"coder": {"runtime": "claude"}})
        shop.project(check=flood)
        shop.agents(f"def reviewer():\n    subprocess.run({flood + '; echo'!r}, shell=True)\n    return review()")
        shop.add()
        peaks = watch(shop, shop.start())
        assert shop.status() == "merged", shop.task()
        transcript = shop.home.run(shop.runs("coder")[0]["id"]) / "transcript.jsonl"
        assert transcript.stat().st_size > min(MEGABYTES, 8) * 500_000, "the relay repeated nothing"
    for role, what in WHAT.items():
        yield Row(f"a supervisor with {MEGABYTES} MB {what}", peaks[role], "MB", at_most=100)


def coder(_cue):
    work, done = commit({"a.txt": "a"})
    return [say(f"{LINE}\n" * 600) + work, done]


def watch(shop, driver):
    """The highest mark among each role's runs."""
    peaks = {}
    with shop.store() as store:
        while driver.poll() is None:
            for run in store.active_runs():
                if run.claimed and run.process:
                    peaks[run.role] = max(peaks.get(run.role, 0), high_water(run.process.pid))
            time.sleep(0.02)
    return peaks


def high_water(pid):
    """In megabytes, or 0 once it has ended. `getrusage` would count the process that started it, and its children."""
    with suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) * 1024 / 10**6
    return 0
