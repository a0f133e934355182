import asyncio
import json
import subprocess
import sys
from functools import partial

import pytest
from click.testing import CliRunner

from factory.assets import ASSETS
from factory.cli.guard import guard
from factory.guard.policy import decide
from factory.guard.service import MAX_REQUEST, serve


def hook(request, *args, env=None):
    command = [sys.executable, "-I", "-S", ASSETS / "hooks/guard.py", *args]
    return subprocess.run(command, input=request, env=env or {}, capture_output=True, text=True, check=False)


def call(command, tool="Bash"):
    return json.dumps({"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": {"command": command}})


@pytest.fixture
def ask(tmp_path_factory, scope_of):
    socket = tmp_path_factory.mktemp("s") / "guard é"

    async def served(request, permit=None, by_variable=False):
        async with serve(socket, permit or partial(decide, scope_of("coder"))):
            if by_variable:
                return await asyncio.to_thread(hook, request, env={"FACTORY_GUARD": str(socket)})
            return await asyncio.to_thread(hook, request, socket)

    return lambda *args, **options: asyncio.run(served(*args, **options))


@pytest.mark.parametrize("by_variable", [False, True])
def test_the_hook_allows_in_silence(ask, by_variable):
    done = ask(call("grep kill 'naïve file'"), by_variable=by_variable)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("request_text", "reason"),
    [
        pytest.param(call("git push"), "No role pushes", id="denied"),
        pytest.param(call("*** Add File: /etc/x", "apply_patch"), "not yours", id="patch"),
        pytest.param("", "could not judge", id="empty"),
        pytest.param('{"tool_name": 3}', "could not judge", id="malformed"),
        pytest.param(call("a" * 2**20), "longer than", id="a megabyte"),
        pytest.param(" " * (MAX_REQUEST + 1), "larger than", id="too large"),
    ],
)
def test_the_hook_blocks_with_a_reason(ask, request_text, reason):
    done = ask(request_text)
    assert done.returncode == 2
    assert reason in done.stderr


def test_the_hook_blocks_when_the_guard_crashes(ask):
    done = ask(call("ls"), permit=lambda _: 1 / 0)
    assert done.returncode == 2
    assert "ZeroDivisionError" in done.stderr


def test_the_hook_blocks_when_no_guard_is_there(tmp_path):
    for done in (hook(call("ls"), tmp_path / "gone"), hook(call("ls"))):
        assert done.returncode == 2
        assert "cannot be reached" in done.stderr


def test_guard_check_exits_0_or_3_and_says_why():
    check = partial(CliRunner().invoke, guard)
    assert check(["check", "--role", "coder", "--", "git commit -m x"]).exit_code == 0
    assert check(["check", "--role", "coder", "--", "git", "commit", "-m", "x; git push"]).exit_code == 0
    denied = check(["check", "--role", "reviewer", "--json", "--", "git commit -m x"])
    assert denied.exit_code == 3
    assert json.loads(denied.output)["allowed"] is False
    assert "only reads" in json.loads(denied.output)["reason"]
