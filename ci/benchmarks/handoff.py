"""From one agent's result to the next agent's start, over goals of one task each, taken one at a time.

A goal has seven hand-offs: to the director, the lead, the coder, the reviewer, QA, the judge and the pm. Those to the
reviewer and QA include a run of the project's check, and that to the pm includes the landing. The sandbox is on.

A `command` agent reads the clock itself, as it starts and just before it prints its result. For Claude Code, the real
binary, the scripted model does: at a run's first request, and at the request that it answers with the result.

The driver is `factory run` with its polling turned off, so a lost wake-up would hang it.
"""

import os
import re
import statistics
import subprocess
import sys
from collections import defaultdict

from ci.benchmarks import Row, percentile
from factory.demo.cues import Cue
from tests.support.claude import on_claude
from tests.support.factory import Shop

GOALS = int(os.environ.get("HANDOFF_GOALS", "5"))
AFTER = {
    "director": ["boss"],
    "lead": ["director"],
    "coder": ["lead"],
    "reviewer": ["coder"],
    "qa": ["coder"],
    "judge": ["reviewer", "qa"],
    "pm": ["judge"],
}
WITHOUT_TIMER = """
from factory.cli import main
from factory.tick import driver
assert driver.BUSY_POLL and driver.IDLE_POLL
driver.BUSY_POLL = driver.IDLE_POLL = 3600
main()
"""
STAMPING = """
def stamped(work=globals()[packet["role"]]):
    print("clock", time.time())
    answer = work()
    print("clock", time.time())
    return answer

globals()[packet["role"]] = stamped
"""


def measure(folder):
    with Shop(folder / "command") as shop:
        shop.agents(STAMPING)
        yield from rows("`command` agent's start", [command_times(shop) for _ in range(GOALS + 1)][1:], 600)
    with Shop(folder / "claude") as shop, on_claude(shop) as model:
        goals = [claude_times(shop, model) for _ in range(GOALS + 1)][1:]
        yield from rows("Claude Code's first request", goals, 1500)


def one_goal(shop):
    command = [sys.executable, "-P", "-c", WITHOUT_TIMER, "run", "Add a file", "--project", "shop"]
    subprocess.run(command, env=shop.env, cwd=shop.folder, check=True, stdout=subprocess.PIPE, timeout=300)


def command_times(shop):
    before = len(shop.runs())
    one_goal(shop)
    agents = [run for run in shop.runs()[before:] if run["runtime"]]
    said = {run["role"]: (shop.home.run(run["id"]) / "transcript.jsonl").read_text() for run in agents}
    return {role: [float(time) for time in re.findall(r"clock ([\d.]+)", text)] for role, text in said.items()}


def claude_times(shop, model):
    model.requests.clear()
    one_goal(shop)
    times = defaultdict(list)
    for request in model.requests:
        times[Cue.of(request.conversation).role].append(request.arrived)
    return times


def rows(what, goals, target):
    gaps = {
        role: [1000 * (times[role][0] - max(times[each][-1] for each in earlier)) for times in goals]
        for role, earlier in AFTER.items()
    }
    every = [gap for samples in gaps.values() for gap in samples]
    yield Row(f"result to the next {what}, median of {len(every)}", statistics.median(every), "ms", at_most=target)
    yield Row("the same, p95", percentile(every, 95), "ms", at_most=3000)
    yield Row("the same, coder to reviewer with the check between", statistics.median(gaps["reviewer"]), "ms")
