"""What every runtime does. To join, an adapter adds a line to `PLAYERS`: how to make its agent follow a script."""

import asyncio
import json
import time
from typing import NamedTuple

import psutil
import pytest
from msgspec.structs import replace

from factory.demo.model import bash, low_credit, result, say, steps, subscription_limit, unauthorized
from factory.domain.config import RuntimeConfig
from factory.domain.usage import Allowance, Window
from factory.guard.policy import Decision
from factory.runtimes.base import RuntimeFailure
from tests.runtimes.bench import KEY, PACKET


def play_claude(bench, commands, answer):
    bench.model.script = steps(*map(bash, commands), result(**answer) if answer else say("Approved!"))


def play_command(bench, commands, answer):
    last = f"echo '{json.dumps(answer) if answer else 'Approved!'}'"
    bench.config = RuntimeConfig("command", ("bash", "-c", "\n".join([*commands, last])))


class Player(NamedTuple):
    play: object
    converses: bool
    """It has sessions, a guard and a model."""


PLAYERS = {"claude": Player(play_claude, converses=True), "command": Player(play_command, converses=False)}
conversing = pytest.mark.parametrize("play", [name for name in PLAYERS if PLAYERS[name].converses], indirect=True)
DONE = {"summary": "done"}


@pytest.fixture(params=PLAYERS)
def play(request, bench):
    return lambda *commands, answer=DONE: PLAYERS[request.param].play(bench, commands, answer)


@pytest.mark.parametrize("sandboxed", [True, False])
def test_an_agent_edits_commits_and_returns_a_typed_result_without_seeing_the_key(bench, play, sandboxed):
    bench.sandboxed = sandboxed
    play("echo hello > greeting && git add greeting && git commit -qm Greet", "env > seen")
    assert bench.run().result == DONE
    assert bench.git("show", "HEAD:greeting") == "hello"
    assert bench.texts("prompt") == [PACKET.prompt]
    seen = (bench.checkout / "seen").read_text()
    assert "PATH=" in seen and KEY not in seen
    assert all(request.headers["x-api-key"] == KEY for request in bench.model.requests)


def test_prose_is_no_result(bench, play):
    play(answer=None)
    assert bench.run().result is None


@pytest.mark.parametrize("sandboxed", [True, False])
def test_cancelling_stops_the_agent_and_what_it_used_is_known(bench, play, sandboxed):
    bench.sandboxed = sandboxed
    play("touch started; sleep 600")
    processes = []

    async def cancel(turn):
        await bench.appearance("started")
        processes.extend(psutil.Process().children(recursive=True))
        turn.cancel()

    with pytest.raises(asyncio.CancelledError):
        bench.run(meanwhile=cancel)
    assert processes and not survivors(processes)
    assert replace(bench.usage, usd=None) == bench.model.usage
    assert bool(bench.usage.usd) == bool(bench.model.requests)


def survivors(processes):
    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(500):
        if not (processes := list(filter(is_alive, processes))):
            break
        time.sleep(0.01)
    return processes


@conversing
def test_a_denied_call_does_not_run_and_the_agent_hears_why(bench, play):
    bench.permit = lambda call: Decision("denied" not in str(call.input), "Use another name.")
    play("touch denied", "touch allowed")
    bench.run()
    assert [path.name for path in bench.checkout.glob("[!.]*")] == ["allowed"]
    assert [entry.kind for entry in bench.entries][:5] == ["prompt", "call", "denial", "call", "output"]
    assert "Use another name." in bench.model.requests[1].body


@conversing
def test_a_broken_guard_runs_no_tool_and_ends_the_turn(bench, play):
    bench.permit = lambda call: 1 / 0
    play("touch ran", "touch ran")
    with pytest.raises(RuntimeFailure, match="guard failed") as failure:
        bench.run()
    assert failure.value.ending == "fault"
    assert not (bench.checkout / "ran").exists()
    assert len(bench.model.requests) == 1


@conversing
def test_a_resumed_conversation_remembers_and_is_counted_once(bench, play):
    play("true")
    first = bench.run()
    cost = bench.usage.usd
    second = bench.run(PACKET.follow_up, session=first.session, packet=replace(PACKET, instructions="New rules."))
    last = bench.model.requests[-1].conversation
    assert bench.sessions == [first.session, first.session] and second.session == first.session
    assert last.prompts == (PACKET.prompt, PACKET.follow_up)
    assert last.system.endswith("New rules.")
    assert replace(bench.usage, usd=None) == bench.model.usage
    assert 1.5 * cost < bench.usage.usd < 2.5 * cost


@conversing
def test_a_lost_conversation_starts_afresh_with_the_whole_prompt(bench, play):
    play()
    lost = "00000000-0000-4000-8000-000000000000"
    reply = bench.run(PACKET.follow_up, session=lost)
    assert reply.result == DONE and bench.sessions == [reply.session] != [lost]
    assert bench.model.requests[0].conversation.prompts == (PACKET.prompt,)


@conversing
def test_the_owners_message_reaches_a_working_agent(bench, play):
    play("touch started; until [ -e told ]; do sleep 0.02; done; sleep 0.2")

    async def tell(turn):
        await bench.appearance("started")
        bench.inbox.put_nowait("Use tabs.")
        (bench.checkout / "told").touch()

    assert bench.run(meanwhile=tell).result == DONE
    assert "Use tabs." in bench.model.requests[-1].body
    assert bench.texts("message") == ["Use tabs."]


@conversing
def test_a_usage_limit_gives_its_reset_and_the_same_conversation_resumes(bench, play, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", KEY)
    reset = int(time.time()) + 3600
    bench.model.script = steps(bash("true").using(0.5, reset), subscription_limit(reset))
    with pytest.raises(RuntimeFailure) as failure:
        bench.run()
    assert (failure.value.ending, failure.value.retry_at) == ("limit", reset)
    assert bench.windows == [Window(0.5, reset), Window(1, reset)]
    assert [request.headers["authorization"] for request in bench.model.requests] == [f"Bearer {KEY}"] * 2
    play()
    assert bench.run("Go on.", session=bench.sessions[0]).session == bench.sessions[0]
    assert replace(bench.usage, usd=None) == bench.model.usage


@conversing
@pytest.mark.parametrize(("refusal", "fix"), [(unauthorized(), "Set ANTHROPIC_API_KEY"), (low_credit(), "Add credit")])
def test_a_dead_credential_gives_one_message_and_no_retry_storm(bench, play, refusal, fix):
    bench.model.script = steps(refusal)
    with pytest.raises(RuntimeFailure, match=fix) as failure:
        bench.run()
    assert failure.value.ending == "login"
    assert len(bench.model.requests) <= 3


@conversing
@pytest.mark.parametrize("allowance", [Allowance(usd=0.001, tokens=10**6), Allowance(usd=5, tokens=100)])
def test_an_agent_stops_at_its_allowance(bench, play, allowance):
    play(*["true"] * 20)
    with pytest.raises(RuntimeFailure) as failure:
        bench.run(allowance=allowance)
    assert failure.value.ending == "overspent"
    assert len(bench.model.requests) == 1
