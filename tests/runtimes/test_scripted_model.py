import json
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from factory.demo.model import ScriptedModel, ToolResult, bash, say


def ask(model, *messages):
    body = json.dumps({"model": "m", "system": "Rules.", "messages": messages}).encode()
    with build_opener(ProxyHandler({})).open(f"{model.url}/v1/messages", body) as response:
        return json.load(response)


def test_a_script_sees_only_the_steps_since_the_latest_prompt():
    def user(content):
        return {"role": "user", "content": content}

    agent = {"role": "assistant", "content": "Working."}
    old, new = (user([{"type": "tool_result", "content": text}]) for text in ("old", "new"))
    with ScriptedModel(lambda conversation: say("Testing.") + bash("make")) as model:
        message = ask(model, user("First."), agent, old, agent, user("Second."), agent, new)
    seen = model.requests[0].conversation
    assert (seen.prompts, seen.step, seen.results) == (("First.", "Second."), 1, (ToolResult("new", False),))
    assert [block["type"] for block in message["content"]] == ["text", "tool_use"]
    assert sum(message["usage"].values()) == model.usage.tokens


def test_a_broken_script_refuses_the_request_and_fails_its_user():
    with pytest.raises(ZeroDivisionError), ScriptedModel(lambda conversation: 1 / 0) as model, pytest.raises(HTTPError):
        ask(model)
