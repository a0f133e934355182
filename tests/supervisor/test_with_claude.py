"""The real Claude Code binary under a supervisor. Only the model is scripted."""

import os

import msgspec
import pytest

from factory.demo.model import ScriptedModel, bash, result, steps
from factory.domain import results
from factory.domain.config import RuntimeConfig
from factory.domain.usage import Allowance
from factory.runs.supervisor.agent import supervise
from factory.runtimes.claude.program import bundled

DONE = result(status="done", summary="")


@pytest.fixture(autouse=True)
def no_login(tmp_path, monkeypatch):
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    (tmp_path / "owner").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "owner"))
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-dummy-key")


def code(shop, model, tokens=10**7, **options):
    runtime = RuntimeConfig(command=(str(bundled()),), base_url=model.url)
    job = shop.agent_job("", runtime=runtime, allowance=Allowance(5, tokens), **options)
    packet = msgspec.structs.replace(job.packet, schema=results.schema("coder", on_task=True))
    return supervise(msgspec.structs.replace(job, packet=packet), shop.new_site("coder"), shop.coordinator)


def test_a_coder_is_denied_reminded_and_resumed_in_one_conversation(shop):
    def script(conversation):
        if "uncommitted" in conversation.prompt:
            return steps(bash("git commit -qam Work"), DONE)(conversation)
        return steps(bash("git push"), bash("echo more >>app.txt"), DONE)(conversation)

    with ScriptedModel(script) as model:
        first = code(shop, model)
        assert first.ending == "done", first.detail
        second = code(shop, model, session=first.session)
    assert shop.saved(f"{second.head}:app.txt") == "1\nmore\nmore"
    assert {request.conversation.session for request in model.requests} == {first.session}
    assert [denial[:2] for denial in shop.coordinator.denials] == [("Bash", "git push")] * 2
    assert (first.usage + second.usage).tokens == model.usage.tokens


@pytest.mark.parametrize("command", ["cat missing", "git push"])
def test_a_coder_that_repeats_a_failing_or_denied_call_is_stopped(shop, command):
    with ScriptedModel(steps(bash(command))) as model:
        report = code(shop, model)
    assert report.ending == "stuck"
    assert command in report.detail


def test_a_coder_is_stopped_at_its_allowance_of_tokens(shop):
    with ScriptedModel(steps(bash("date +%N"))) as model:
        report = code(shop, model, tokens=1)
    assert report.ending == "overspent"
    assert 0 < report.usage.tokens <= model.usage.tokens
