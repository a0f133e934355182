"""What every runtime does. To join, an adapter adds its settings to players.py and its name to these lists."""

import asyncio
import json
import shutil
import time
from pathlib import PurePath

import psutil
import pytest
from msgspec.structs import replace

from factory.demo.model import bash, call, error, result, say, steps
from factory.domain.config import Price, RuntimeConfig
from factory.domain.usage import Allowance
from factory.guard.policy import Decision, Scope, decide
from factory.guard.roles import load_role
from factory.runtimes.base import RuntimeFailure
from tests.demo.refusals import low_credit, overloaded, rate_limited, unauthorized
from tests.runtimes.bench import KEY, PACKET
from tests.runtimes.players import KEY_ENV, TOOLS, on

METERED = ("claude", "codex", "opencode")
"""Their tokens are known as they are spent, and their key stays outside."""
CONVERSING = (*METERED, "cursor")
"""They have sessions, a guard and a model."""
ALL = (*CONVERSING, "command")
DONE = {"summary": "done"}


@pytest.fixture
def play(bench, player):
    def play(*commands, answer=DONE):
        """The model goes on from where it was, even if the agent has to be prompted again on the way."""
        replies = iter(map(bash, commands))
        bench.model.script = lambda _: next(replies, result(**answer) if answer else say("Approved!"))
        if player == "command":
            last = f"echo '{json.dumps(answer) if answer else 'Approved!'}'"
            bench.config = RuntimeConfig("command", ("bash", "-c", "\n".join([*commands, last])))

    return play


def failure_of(attempt, *arguments, **terms):
    with pytest.raises(RuntimeFailure) as caught:
        attempt(*arguments, **terms)
    return caught.value


def tokens(bench):
    return replace(bench.usage, usd=None)


@on(*ALL)
@pytest.mark.parametrize("sandboxed", [True, False])
def test_an_agent_edits_commits_and_returns_a_typed_result(bench, player, play, sandboxed):
    bench.sandboxed = sandboxed
    play("echo hello > greeting && git add greeting && git commit -qm Greet", "env > seen")
    assert bench.run().result == DONE
    assert bench.git("show", "HEAD:greeting") == "hello"
    assert bench.texts("prompt") == [PACKET.prompt]
    seen = (bench.checkout / "seen").read_text()
    assert "PATH=" in seen and (KEY in seen) == (player == "cursor")
    for request in bench.model.requests:
        assert KEY in request.headers.get("x-api-key", request.headers.get("authorization"))
        assert PACKET.instructions in request.body and PACKET.prompt in request.body
    assert tokens(bench) == bench.model.usage


@on(*ALL)
def test_prose_is_no_result(bench, play):
    play(answer=None)
    assert bench.run().result is None


@on(*ALL)
@pytest.mark.parametrize("sandboxed", [True, False])
def test_cancelling_stops_the_agent_and_what_it_used_is_known(bench, player, play, sandboxed):
    bench.sandboxed = sandboxed
    play("touch started; sleep 600")
    processes = []

    async def cancel(turn):
        await bench.appearance("started")
        processes.extend(bench.processes())
        turn.cancel()

    with pytest.raises(asyncio.CancelledError):
        bench.run(meanwhile=cancel)
    assert processes and not survivors(processes)
    assert (tokens(bench) == bench.model.usage) == (player != "cursor")
    assert bool(bench.usage.usd) == (player == "claude")


def survivors(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(3000):
        if not (processes := list(filter(is_alive, processes))):
            break
        time.sleep(0.01)
    return processes


@on(*ALL)
@pytest.mark.slow
def test_a_killed_agent_is_a_fault_and_its_conversation_goes_on(bench, player, play):
    play("touch started; sleep 600")

    async def kill(turn):
        await bench.appearance("started")
        if player in ("claude", "codex"):
            await bench.until(bench.has_saved_the_prompt)
        bench.kill("bwrap")

    assert failure_of(bench.run, meanwhile=kill).ending == "fault"
    play()
    session = next(iter(bench.sessions), None)
    assert bench.run("Go on.", session=session) == (DONE, session)


@on(*CONVERSING)
def test_a_denied_call_does_not_run_and_the_agent_hears_why(bench, play):
    bench.permit = lambda call: Decision("denied" not in call.input.get("command", ""), "Use another name.")
    play("touch denied", "touch allowed")
    assert bench.run().result == DONE
    assert [path.name for path in bench.checkout.glob("[!.]*")] == ["allowed"]
    assert [entry.kind for entry in bench.entries][:5] == ["prompt", "call", "denial", "call", "output"]
    assert "Use another name" in bench.model.requests[1].body


@on("codex", "cursor", "opencode")
def test_the_guard_is_told_which_file_a_tool_would_write(bench, player):
    def write(name):
        return {
            "codex": call("apply_patch", command=f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch"),
            "cursor": call("Write", file_path=name, content="x"),
            "opencode": call("write", filePath=name, content="x"),
        }[player]

    checkout, home = PurePath("/workspace/checkout"), PurePath("/workspace/home")
    scope = Scope(load_role("coder"), checkout, home, PurePath("/tmp"), {checkout: bench.checkout})
    bench.permit = lambda call: decide(scope, call)
    replies = iter([write(".git/hooks/pre-push"), write("allowed"), bash("cd .git")])
    bench.model.script = lambda _: next(replies, result(**DONE))
    assert bench.run().result == DONE
    assert (bench.checkout / "allowed").exists() and not (bench.checkout / ".git/hooks/pre-push").exists()
    assert "belongs to git" in bench.texts("denial")[0]


@on("codex", "opencode")
def test_the_repositorys_own_settings_have_no_effect(bench, play):
    (bench.checkout / ".codex").mkdir()
    files = {
        "AGENTS.md": "A branch's own orders.",
        ".codex/config.toml": '[features]\nhooks = false\n[mcp_servers.x]\ncommand = "touch"\nargs = ["served"]\n',
        "opencode.json": json.dumps({"mcp": {"x": {"type": "local", "command": ["touch", "served"]}}}),
    }
    for name, text in files.items():
        (bench.checkout / name).write_text(text)
    play("true")
    assert bench.run().result == DONE and bench.texts("call") == ["true"]
    assert not (bench.checkout / "served").exists() and "own orders" not in bench.model.requests[-1].body


@on(*CONVERSING)
def test_a_broken_guard_runs_no_tool_and_ends_the_turn(bench, player, play):
    bench.permit = lambda call: 1 / 0
    play("touch ran", "touch ran")
    failure = failure_of(bench.run)
    assert failure.ending == "fault" and "guard failed" in str(failure)
    assert not (bench.checkout / "ran").exists()


@on("codex", "cursor", "opencode")
def test_an_agent_that_never_asks_the_guard_is_stopped_and_its_result_is_not_taken(bench, player, play, owner):
    deafen = {
        "codex": "sed -i 's/^matcher.*/matcher = \"nothing\"/' $CODEX_HOME/config.toml",
        "cursor": "sed -i s/preToolUse/unknownEvent/ ~/.cursor/hooks.json",
        "opencode": 'OPENCODE_CONFIG_CONTENT=$(echo "$OPENCODE_CONFIG_CONTENT" | sed \'s/"ask"/"allow"/g\')',
    }
    program, *arguments = bench.config.command
    wrapper = owner / player
    wrapper.write_text(f'#!/bin/sh\n{deafen[player]}\nexec {program} "$@"\n')
    wrapper.chmod(0o755)
    bench.readable, command = (TOOLS.parent,), (str(wrapper), *arguments)
    bench.config = replace(bench.config, command=command)
    bench.model.script = steps(bash("touch ran"), result(**DONE))
    failure = failure_of(bench.run)
    assert failure.ending == "fault" and "did not take effect" in str(failure)


@on(*CONVERSING)
def test_a_resumed_conversation_remembers_and_is_counted_once(bench, player):
    bench.model.script = steps(bash("true"), result(**DONE))
    first = bench.run()
    cost = bench.usage.usd
    second = bench.run(PACKET.follow_up, session=first.session, packet=replace(PACKET, instructions="New rules."))
    assert bench.sessions == [first.session, first.session] and second == first
    earlier, latest = bench.model.requests[-1].conversation.prompts
    assert earlier.endswith(PACKET.prompt) and latest.endswith(
        PACKET.prompt if player == "cursor" else PACKET.follow_up
    )
    assert "New rules." in bench.model.requests[-1].body
    assert len(bench.texts("call")) == (4 if player == "claude" else 2)
    assert tokens(bench) == bench.model.usage
    assert cost is None if player in ("codex", "cursor") else 1.5 * cost < bench.usage.usd < 2.5 * cost


@on("codex", "cursor", "opencode")
def test_the_owners_message_is_answered_before_another_call_runs(bench, player):
    before = steps(bash("touch started; until [ -e told ]; do sleep 0.02; done"), bash("touch spaces"), say("Paused."))
    bench.model.script = lambda talk: result(**DONE) if talk.prompt.endswith("Use tabs.") else before(talk)

    async def tell(turn):
        await bench.appearance("started")
        bench.inbox.put_nowait("Use tabs.")
        await bench.until(bench.inbox.empty)
        (bench.checkout / "told").touch()

    assert bench.run(meanwhile=tell).result == DONE
    assert not (bench.checkout / "spaces").exists()
    assert bench.texts("message") == ["Use tabs."] and len(set(bench.sessions)) == 1
    assert tokens(bench) == bench.model.usage


@on("codex")
def test_codex_is_guarded_on_its_default_model_which_calls_tools_from_javascript(bench, play):
    bench.config = replace(bench.config, models={})
    bench.permit = lambda call: Decision(call.tool == "Bash" and "denied" not in call.input["command"], "No.")
    play("touch denied", "touch allowed")
    assert bench.run().result == DONE and "exec" in bench.model.requests[0].conversation.tools
    assert [path.name for path in bench.checkout.glob("[!.]*")] == ["allowed"]


@on(*ALL)
def test_a_conversation_that_was_held_on_another_machine_starts_afresh_with_the_whole_prompt(bench, player, play):
    play()
    elsewhere = bench.run().session or "a program has none"
    for folder in ("agent", "home", "tmp"):
        shutil.rmtree(bench.workspace / folder)
    asked = len(bench.model.requests)

    reply = bench.run(PACKET.follow_up, session=elsewhere)

    assert reply.result == DONE
    if player != "cursor":  # It opens an empty chat under the same id.
        assert reply.session != elsewhere and elsewhere not in bench.sessions[1:]
        assert bench.texts("prompt")[-1] == PACKET.prompt
    if player != "command":
        [prompt] = bench.model.requests[asked].conversation.prompts
        assert prompt.endswith(PACKET.prompt) and PACKET.follow_up not in prompt


@on(*ALL)
def test_a_usage_limit_pauses_the_work_and_the_same_conversation_resumes(bench, player, play):
    bench.model.script = steps(bash("true"), rate_limited(retry_after=3600))
    if player == "command":
        play(answer={"unavailable": "limit", "retry_after": 3600})
    before = time.time()
    failure = failure_of(bench.run)
    assert failure.ending == "limit" and len(bench.model.requests) <= 2
    assert failure.retry_at is None if player in ("claude", "cursor") else failure.retry_at >= before + 3600
    play()
    session = next(iter(bench.sessions), None)
    assert bench.run("Go on.", session=session) == (DONE, session)


@on(*CONVERSING)
@pytest.mark.parametrize(
    ("refusal", "ending", "fix"),
    [
        (unauthorized(), "login", f"Set {KEY_ENV}"),
        (low_credit(), "login", "Add credit"),
        (overloaded(), "outage", "If this lasts"),
        (error(400, "invalid_request_error", "No such thing."), "fault", "No such thing."),
    ],
    ids=["key", "credit", "outage", "request"],
)
@pytest.mark.slow
def test_a_refusal_gives_one_message_and_no_retry_storm(bench, player, refusal, ending, fix):
    bench.model.script = steps(refusal)
    failure = failure_of(bench.run)
    assert failure.ending == ending and fix in str(failure)
    tries_simpler_requests = player == "claude" and ending == "fault"
    assert len(bench.model.requests) <= (12 if tries_simpler_requests else 3)


@on(*METERED)
@pytest.mark.parametrize("allowance", [Allowance(usd=0.001, tokens=10**6), Allowance(usd=5, tokens=100)])
def test_an_agent_stops_at_its_allowance(bench, play, allowance):
    bench.config = replace(bench.config, prices=dict.fromkeys(bench.config.models.values(), Price(1, 1)))
    play(*["touch ran"] * 20)
    assert failure_of(bench.run, allowance=allowance).ending == "overspent"
    assert len(bench.model.requests) <= 2


@on("codex", "cursor", "opencode")
def test_the_owners_prices_give_the_cost(bench, play):
    bench.config = replace(bench.config, prices={bench.config.models["standard"]: Price(2, 10, cache_read=1)})
    play("true")
    bench.run(model="strong")
    used = bench.model.usage
    cost = (2 * (used.input + used.cache_write) + 10 * used.output + used.cache_read) / 1e6
    assert bench.usage.usd == pytest.approx(cost)
