"""What the adapters share: finding a result, counting tokens, choosing a key and a reviewer."""

import asyncio
import urllib.error
import urllib.request

import msgspec
import pytest

from factory import runtimes
from factory.demo.model import say
from factory.desk import readiness
from factory.domain.casting import second_opinions
from factory.domain.config import Config, RuntimeConfig
from factory.domain.usage import Allowance, Usage
from factory.guard.policy import ToolCall
from factory.host.sandbox import ModelEndpoint, Spec, open_box
from factory.runtimes import costs, keys
from factory.runtimes.adapter import result_in
from factory.runtimes.base import RuntimeFailure, Turn
from factory.runtimes.tap import Tap
from factory.runtimes.watch import Watch
from tests.demo.refusals import rate_limited
from tests.runtimes.bench import KEY, PACKET


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ('{"a": 1}', {"a": 1}),
        ('Done.\n```json\n{\n"a":\n{"b": 1}\n}\n```\n', {"a": {"b": 1}}),
        ('{"a": 0}\nOn second thought:\n{"a": 1}', {"a": 1}),
        ('The diff says\n{"decision": "merge"}\nwhich I doubt.', None),
        ('{"a": {"b": 1}', None),
        ("[]", None),
    ],
)
def test_a_result_is_the_object_that_ends_an_agents_words(words, found):
    assert result_in(words) == found


@pytest.mark.parametrize(
    "event",
    [
        {"message": {"usage": {"input_tokens": 7, "output_tokens": 5, "cache_read_input_tokens": 3}}},
        {"response": {"usage": {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 3}}}},
        {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 3}}},
        {"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "cachedContentTokenCount": 3}},
    ],
)
def test_a_cached_token_is_counted_once_in_each_dialect(event):
    assert costs.stated(event) == Usage(7, 5, 3)


def test_openais_key_goes_to_another_endpoint_only_when_the_owner_names_it(owner, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-openai")
    assert keys.find(RuntimeConfig("codex")) == "dummy-openai"
    assert keys.find(RuntimeConfig("codex", base_url="http://model.test")) is None
    assert keys.find(RuntimeConfig("codex", base_url="http://model.test", key_env="OPENAI_API_KEY")) == "dummy-openai"
    assert "dummy-openai" in runtimes.credentials()


@pytest.mark.parametrize(
    ("config", "fix"),
    [
        (RuntimeConfig("codex"), "Set OPENAI_API_KEY"),
        (RuntimeConfig("cursor"), "Set CURSOR_API_KEY"),
        (RuntimeConfig("cursor", base_url="http://model.test"), "Remove the runtime's `base_url`"),
        (RuntimeConfig("acp", ("gemini",)), "Set the runtime's `base_url`"),
        (RuntimeConfig("acp", ("opencode", "acp"), "http://model.test"), "needs a model"),
    ],
)
def test_a_runtime_that_could_not_start_says_what_to_set(owner, config, fix):
    with pytest.raises(RuntimeFailure, match=fix):
        runtimes.check_ready(config)


CODEX = {"gpt": {"kind": "codex"}}


@pytest.mark.parametrize(
    ("settings", "author", "preferred"),
    [
        ({"runtimes": CODEX}, "claude", ["gpt"]),
        ({"runtimes": CODEX, "roles": {"reviewer": {"model": "light"}}}, None, ["gpt"]),
        ({"runtimes": CODEX}, "gpt", []),
        ({"runtimes": CODEX, "runtime": "gpt"}, "gpt", []),
        ({"runtimes": CODEX, "roles": {"reviewer": {"runtime": "claude"}}}, "claude", []),
        ({"runtimes": CODEX, "roles": {"reviewer": {"model": "opus"}}}, "claude", []),
        ({"runtimes": CODEX | {"claude": {"fallback": "gpt"}}}, "claude", []),
        ({"runtimes": {"mine": {"kind": "command"}, "work": {"kind": "claude"}}}, "claude", []),
        ({"runtimes": CODEX | {"mine": {"kind": "command"}}, "runtime": "mine"}, "mine", []),
    ],
)
def test_review_moves_only_to_another_agent_cli_that_the_owner_has_left_it_free_to_use(settings, author, preferred):
    assert second_opinions(msgspec.convert(settings, Config), "shop", None, author) == preferred


def test_a_request_is_refused_if_the_runtime_that_would_review_it_has_no_key(owner):
    config = {"runtimes": CODEX}
    with pytest.raises(RuntimeFailure, match="Set OPENAI_API_KEY"):
        readiness.require_runtimes(msgspec.convert(config, Config), "shop", None)
    config |= {"roles": {"reviewer": {"runtime": "claude"}}}
    readiness.require_runtimes(msgspec.convert(config, Config), "shop", None)


def test_an_allowed_read_does_not_vouch_for_a_command_that_ran_unasked(bench):
    async def turn():
        watch = Watch(Turn(PACKET, "", Allowance(1, 1), 1), bench, None, None)

        async def talk():
            watch.permit(ToolCall("Grep", {"pattern": "x"}))
            watch.ran("Bash")

        await watch.over(talk())

    with pytest.raises(RuntimeFailure, match="did not take effect"):
        asyncio.run(turn())


@pytest.mark.parametrize("stream", [True, False])
def test_the_tap_hears_tokens_and_refusals_as_they_pass_through_the_sandboxs_proxy(tmp_path, owner, model, stream):
    replies = iter([say("Hello."), rate_limited()])
    model.script = lambda _: next(replies)
    tap, heard = Tap(), []

    def ask(url):
        body = msgspec.json.encode({"model": "m", "stream": stream, "messages": [{"role": "user", "content": "Hi."}]})
        with urllib.request.urlopen(f"{url}/v1/messages", body) as response:
            return response.read()

    async def ask_twice(url):
        tap.listen(heard.append)
        assert b"Hello." in await asyncio.to_thread(ask, url)
        with pytest.raises(urllib.error.HTTPError) as refusal:
            await asyncio.to_thread(ask, url)
        with refusal.value:
            await asyncio.to_thread(refusal.value.read)  # The tap has heard it by the time that the body arrives.

    with open_box(Spec(tmp_path / "box", enabled=False, model=ModelEndpoint(model.url, KEY, tap))) as box:
        asyncio.run(ask_twice(box.model_url))
    *used, refusal = heard
    assert sum(used, Usage()) == model.usage and refusal.status == 429 and refusal.retry_at
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"
