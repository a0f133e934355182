"""Cost and stuck agents, through the whole factory. The API's errors go through the real Claude Code binary."""

import os
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from msgspec.structs import replace

from factory.demo.model import bash
from factory.domain import facts
from factory.domain.run import Order
from factory.domain.work import About
from factory.host import processes
from factory.runs.local import LocalWorld
from factory.tick import tick
from tests.demo.refusals import low_credit, subscription_limit, unauthorized
from tests.operations.looking import is_gone, process_of, saved_files, until_waiting
from tests.support import claude

SCRIPTED_REVIEWS = {role: {"runtime": "scripted"} for role in ("reviewer", "qa", "judge")}


def outcomes(shop, role="coder"):
    return [run["outcome"] for run in shop.runs(role)]


def tick_at(shop, time):
    with shop.store() as store:
        store.clock = lambda: time
        return tick(store, LocalWorld(shop.home))


def test_a_day_idle_and_a_day_paused_call_no_model_and_log_nothing(shop):
    def a_day_passes():
        shop("tick")
        before = shop("log", "--json").stdout
        for hour in range(24):
            tick_at(shop, time.time() + 3600 * hour)
        assert shop("log", "--json").stdout == before

    with claude.on_claude(shop) as model:
        a_day_passes()
        shop("pause"), shop.add(), shop("ask", "Anything")
        a_day_passes()
    assert (model.requests, shop.runs()) == ([], [])


def test_a_coder_that_keeps_succeeding_at_nothing_is_capped_and_the_owner_hears_once(shop, endpoint):
    shop.agents("coder = done")
    shop.configure(notify=[(live := endpoint()).url])
    shop.add()
    assert "Budgets: $5 a run, $10 a task" in shop.run(expect=4).stdout
    shop.run(expect=4)
    assert outcomes(shop) == ["unfinished"] * 3
    assert ["max_rounds" in text for text in live.taken] == [True]


def test_a_usage_limit_pauses_until_its_reset_and_then_the_same_conversation_goes_on(shop, monkeypatch):
    reset, limited = int(time.time()) + 3600, [True]

    def coder(cue):
        return [bash("echo half >half.txt"), subscription_limit(reset)] if limited else claude.commit({"a": "a"})

    with claude.on_claude(shop, coder=coder) as model:
        monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", shop.env.pop("ANTHROPIC_API_KEY"))
        shop.env["CLAUDE_CODE_OAUTH_TOKEN"] = os.environ["CLAUDE_CODE_OAUTH_TOKEN"]
        shop.configure(roles=SCRIPTED_REVIEWS)
        shop.add(), shop("tick")
        shop.until(lambda: outcomes(shop) == ["limit"])
        assert tick_at(shop, reset - 60).deadline == pytest.approx(reset, abs=10)
        assert shop.json("limits")["runtimes"][0]["until"] == pytest.approx(reset, abs=10)
        assert (outcomes(shop), shop.task()["rounds"], len(shop.facts("noticed"))) == (["limit"], 0, 1)
        limited.clear()
        tick_at(shop, reset + 60)
        shop.until(lambda: outcomes(shop) == ["limit", "done"])
    assert len({request.conversation.session for request in model.requests}) == 1
    assert "+half" in shop("diff", "t1").stdout


@pytest.mark.parametrize(("refusal", "words"), [(unauthorized, "credential"), (low_credit, "credit")])
def test_a_dead_login_or_empty_credit_is_one_message_and_no_storm(shop, refusal, words):
    with claude.on_claude(shop, coder=lambda cue: [refusal()]) as model:
        shop.configure(max_agents=1)
        shop.add(), shop.add(), shop.add()
        shop.run(expect=4)
        tick_at(shop, time.time() + 3600)
    assert outcomes(shop) == ["login"]
    assert len(model.requests) <= 3
    assert [words in notice.text for notice in shop.facts("noticed")] == [True]
    assert [need["subjects"] for need in shop.json("inbox")] == [["T-0001", "T-0002", "T-0003"]]


@pytest.mark.slow
def test_a_resumed_conversations_tokens_are_counted_once(shop):
    shop.agents("def reviewer(): return review() if 'round 2' in Path('T-0001.txt').read_text() else review('Again.')")
    with claude.on_claude(shop) as model:
        shop.configure(roles=SCRIPTED_REVIEWS)
        shop.add(), shop.run()
    assert outcomes(shop) == ["done", "done"]
    assert len({request.conversation.session for request in model.requests}) == 1
    assert shop.task()["tokens"] == shop.json("limits")["budgets"][0]["tokens"] == model.usage.tokens


def test_tokens_are_capped_where_dollars_never_would_be(shop):
    with claude.on_claude(shop, coder=lambda cue: [bash(f"echo {cue.conversation.step}")]) as model:
        shop.configure(budget={"run_usd": 20_000, "task_usd": 20_000, "day_usd": 10**6, "tokens_per_usd": 1})
        shop.add(), shop.run(expect=4)
    assert outcomes(shop) == ["overspent"]
    assert "budget.task_usd" in shop.task()["reason"]
    assert 20_000 <= shop.task()["tokens"] <= model.usage.tokens < 50_000


def test_an_agent_that_repeats_one_failing_call_is_stopped(shop):
    with claude.on_claude(shop, coder=lambda cue: [bash("cat missing.txt")]) as model:
        shop.configure(max_rounds=1)
        shop.add(), shop.run(expect=4)
    assert outcomes(shop) == ["stuck"]
    assert "cat missing.txt" in shop.task()["reason"]
    assert len(model.requests) < 20


def test_a_silent_agent_is_stopped_at_its_time_limit_which_a_slow_check_extends(shop):
    shop.agents("def coder(): write({'draft.txt': 'draft'}); wait_for('never')")
    shop.configure(max_rounds=1)
    shop.project(check=shop.until_signal("never"))
    shop.add(), shop("tick")
    until_waiting(shop)
    with shop.store() as store:
        about = About("shop", run=store.next_id("run"))
        slow = facts.RunEnded("check", "passed", steps=(facts.Step("check", "make test", 0, seconds=1800),))
        store.append(about, facts.RunStarted(Order("check")), slow)
    tick_at(shop, time.time() + 4 * 3600)
    assert shop.facts("stop_asked") == []
    tick_at(shop, time.time() + 6 * 3600)
    shop.until(lambda: outcomes(shop) == ["stuck"])
    assert "draft.txt" in saved_files(shop)


@pytest.mark.parametrize("sandbox", ["on", "off"])
@pytest.mark.parametrize("ending", ["result", "kill"])
def test_no_process_survives_a_run(shop, sandbox, ending):
    mark = str(shop.folder / "server")
    shop.configure(sandbox=sandbox)
    shop.agents(f"""
        def coder():
            sh("(setsid sh -c 'while :; do sleep 1; done' '{mark}' >/dev/null 2>&1 </dev/null &)")
            wait_for("go")
            return {{"blocked": "No."}}
    """)
    shop.add(), shop("tick"), shop("pause")
    supervisor = process_of(shop, until_waiting(shop))
    servers = shop.until(lambda: [p for p in psutil.process_iter(["cmdline"]) if mark in (p.info["cmdline"] or ())])
    try:
        if ending == "kill":
            supervisor.kill()
        else:
            shop.signal("go")
        shop.run(expect=4)
        shop.until(lambda: all(map(is_gone, servers)))
    finally:
        for server in servers:
            with suppress(psutil.NoSuchProcess):
                server.kill()


def test_a_stranger_with_a_dead_runs_process_id_is_neither_taken_for_it_nor_killed(shop):
    shop.add(), shop("pause"), shop("tick")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        namesake = replace(processes.identify(stranger.pid), started=0.5)
        with shop.store() as store:
            about = About("shop", task="T-0001", run=store.next_id("run"))
            store.append(about, facts.RunStarted(Order("coder", revision=1)), facts.Claimed(namesake))
        shop("tick")
        assert outcomes(shop) == ["lost"]
        assert stranger.poll() is None
