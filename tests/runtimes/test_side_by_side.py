"""Whole factories whose roles are played by different agent CLIs."""

import re
import threading

import msgspec
import pytest

from factory.demo.model import bash, result
from tests.runtimes.bench import KEY
from tests.runtimes.players import KEY_ENV, settings


def everyone_agrees(conversation):
    role, subject = re.search(r"^# (\w+):.*?([GT]-\d+)", conversation.prompt, re.MULTILINE).groups()
    if role == "Coder" and conversation.step == 0:
        return bash(f"echo made > {subject}.txt && git add {subject}.txt && git commit -qm Work")
    met = {"summary": "Looked.", "findings": [], "criteria": [{"id": "C1", "met": True, "evidence": "Seen."}]}
    task = {"key": "build", "title": f"Build {subject}", "spec": "Do.", "criteria": ["It works."], "covers": ["S1"]}
    answers = {
        "Boss": {"title": f"Goal {subject}", "criteria": ["It works."]},
        "Director": {"coder_tier": "standard", "parallelism": 1, "budget_usd": 50},
        "Lead": {"tasks": [task]},
        "Coder": {"status": "done", "summary": "Made it."},
        "Judge": {"decision": "merge", "reason": "Sound."},
        "PM": met | {"criteria": [{"id": "S1", "met": True, "evidence": "Seen."}]},
    }
    return result(**answers.get(role, met))


def equip(shop, model, *names, **more):
    model.script = everyone_agrees
    shop.env[KEY_ENV] = KEY
    runtimes = {name: msgspec.to_builtins(settings(name, model.url)) for name in names}
    shop.configure(runtime="claude", runtimes=runtimes, **more)


@pytest.mark.runtimes
def test_a_task_coded_by_claude_code_is_reviewed_by_codex_and_merges(owner, shop, model):
    equip(shop, model, "claude", "codex")
    shop.add()
    shop.run()
    assert shop.landed() == ["T-0001"]
    played = {run["role"]: run["runtime"] for run in shop.runs() if run["runtime"]}
    assert played == {"coder": "claude", "reviewer": "codex", "qa": "claude", "judge": "claude"}
    [review] = shop.runs("reviewer")
    assert review["tokens"] > 0 and review["usd"] is None


@pytest.mark.slow
def test_a_claude_org_and_a_cursor_org_work_two_goals_at_once_under_one_cap(owner, shop, model):
    roles = ("boss", "director", "lead", "coder", "reviewer", "qa", "judge", "pm")
    orgs = {name: {role: {"runtime": name} for role in roles} for name in ("claude", "cursor")}
    equip(shop, model, *orgs, orgs=orgs, max_agents=2)
    shop.configure(sandbox="off")  # The stand-in's model is on loopback, which a sandbox keeps from a reading role.
    both_coding = threading.Barrier(2, timeout=90)

    def script(conversation):
        if "# Coder:" in conversation.prompt and conversation.step == 0:
            both_coding.wait()
        return everyone_agrees(conversation)

    model.script = script
    for org in orgs:
        shop("ask", f"A feature from {org}", "--org", org)
    shop("run", timeout=240)
    assert sorted(shop.landed()) == ["T-0001", "T-0002"]
    agents = [run for run in shop.runs() if run["runtime"]]
    assert {(run["goal"], run["runtime"]) for run in agents} == {("G-001", "claude"), ("G-002", "cursor")}
    assert max(sum(run["started"] <= each["started"] < run["ended"] for run in agents) for each in agents) == 2
