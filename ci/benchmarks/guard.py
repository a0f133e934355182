"""The time that the guard adds to a tool call, beside cc-safety-net, a guard hook for Claude Code.

In Claude Code: three copies of the real binary run under the factory's own runtime, one with no hook, one with the
guard, and one with cc-safety-net as a plugin's hook. A scripted model gives each the same harmless command in turn, and
times it from its reply to the next request. A guard's added time is the median of its differences from the copy with
no hook. Each conversation opens with a call that shows that both guards are in force. The sandbox is off in all three.

Through an executable: hooks/guard.py, answered by the real service, and `cc-safety-net hook` are started in turn with
the same input, from the ordinary commands of the guard's test table. These are judged, and never run.
"""

import asyncio
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from queue import SimpleQueue
from unittest import mock

from ci.benchmarks import Row
from factory.assets import ASSETS
from factory.demo.model import ScriptedModel, bash, result
from factory.guard.policy import Scope, decide
from factory.guard.roles import load_role
from factory.guard.service import serve
from tests.support import repos

EXTRAS = ("peers",)
CALLS, PER_CONVERSATION, PATIENCE = 1000, 50, 60
TABLE = Path(__file__).parents[2] / "tests/guard/commands.txt"
DENIED_BY_BOTH = "false && git push --force || true"
HARMLESS = (
    "echo 'git push' >notes.txt",
    "test -d .git && echo present || echo absent",
    'for n in 1 2 3; do printf "%s\\n" "$n"; done',
    "cd . && pwd; : kill",
)


def measure(folder):
    peer = [shutil.which("cc-safety-net"), "hook", "-cc"]
    ours, theirs = _in_claude_code(folder, peer)
    yield Row("Added to a tool call in Claude Code", ours, "ms", "cc-safety-net", theirs, at_most=0.1)
    ours, theirs = asyncio.run(_through_executables(folder, peer))
    yield Row("A call through hooks/guard.py", ours, "ms", "cc-safety-net", theirs, at_most=0.5)


def _guard(workspace):
    return partial(decide, Scope(load_role("coder"), workspace / "checkout", workspace / "home", workspace / "tmp"))


def _in_claude_code(folder, peer):
    kinds, rounds = {"bare": {}, "ours": {"guarded": True}, "theirs": {"hook": peer}}, []
    for number in range(CALLS // PER_CONVERSATION):
        with mock.patch.dict(os.environ, ANTHROPIC_API_KEY="a-dummy-key"), ExitStack() as stack:
            agents = [stack.enter_context(_agent(folder / f"{kind}-{number}", **how)) for kind, how in kinds.items()]
            assert [call(DENIED_BY_BOTH)[1] for call in agents] == [False, True, True]
            for command in islice(cycle(HARMLESS), PER_CONVERSATION):
                times, failures = zip(*(call(command) for call in agents), strict=True)
                assert not any(failures), command
                rounds.append(times)
    return [max(0, statistics.median(times[n] - times[0] for times in rounds)) for n in (1, 2)]


@contextmanager
def _agent(workspace, guarded=False, hook=None):
    """A running Claude Code, as a function from a command to the milliseconds that it took and whether it failed."""
    import claude_agent_sdk as sdk
    from msgspec.structs import replace

    from tests.runtimes.bench import Bench

    requests, replies = SimpleQueue(), SimpleQueue()

    def script(conversation):
        requests.put(conversation)
        return replies.get(timeout=PATIENCE)

    def call(command):
        start = time.perf_counter()
        replies.put(bash(command))
        failed = requests.get(timeout=PATIENCE).results[-1].failed
        return 1000 * (time.perf_counter() - start), failed

    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": shlex.join(hook or ())}]}]}
    plugin = {".claude-plugin/plugin.json": {"name": "bench"}, "hooks/hooks.json": {"hooks": hooks if hook else {}}}
    repos.write(workspace / "plugin", {name: json.dumps(content) for name, content in plugin.items()})
    # The runtime has no switch for its guard, so the copies without it have their hook aimed at no tool.
    unguarded = mock.patch.object(sdk, "HookMatcher", partial(sdk.HookMatcher, matcher="NoSuchTool"))
    with ScriptedModel(script) as model, ThreadPoolExecutor(1) as thread:
        bench = Bench(workspace, model)
        bench.sandboxed, bench.permit = False, _guard(workspace)
        bench.config = replace(bench.config, command=(*bench.config.command, "--allowedTools=Bash"))
        with nullcontext() if guarded else unguarded:
            turn = thread.submit(bench.run, plugins=(str(workspace / "plugin"),))
            requests.get(timeout=PATIENCE)
        try:
            yield call
        finally:
            replies.put(result(summary="Timed."))
            turn.result()


async def _through_executables(folder, peer):
    checkout = repos.make_repo(folder / "checkout")
    hook = [sys.executable, "-I", "-S", ASSETS / "hooks/guard.py", folder / "socket"]

    def judge(program, command):
        call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}}
        request, start = json.dumps(call | {"cwd": str(checkout)}), time.perf_counter()
        done = subprocess.run(program, input=request, capture_output=True, text=True, cwd=checkout)
        assert done.returncode in (0, 2) and "cannot be reached" not in done.stderr, done.stderr
        return 1000 * (time.perf_counter() - start)

    def pairs():
        return [(judge(hook, each), judge(peer, each)) for each in islice(cycle(_ordinary_commands()), CALLS)]

    async with serve(folder / "socket", _guard(folder)):
        return [statistics.median(column) for column in zip(*await asyncio.to_thread(pairs), strict=True)]


def _ordinary_commands():
    for section in TABLE.read_text().split("\n## ")[1:]:
        heading, *lines = section.splitlines()
        if heading.startswith("allow") and "coder" in heading:
            yield from (line.replace("⏎", "\n") for line in lines if line)
