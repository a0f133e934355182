"""OpenAI's Responses API as a dialect of the scripted model: requests become Messages, and messages become events."""

import json
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

_CONTEXT = ("<environment_context>", "<turn_aborted>", "# AGENTS.md")
"""What Codex says in the user's name."""


def as_messages(body: Json) -> Json:
    system, messages = [body.get("instructions", "")], list[Json]()
    tools = list(body.get("tools") or ())
    for item in body["input"]:
        if "tools" in item:
            tools += item["tools"]
        elif item.get("role") in ("system", "developer"):
            system += _texts(item["content"])
        elif item.get("role") == "user":
            texts = [text for text in _texts(item["content"]) if not text.startswith(_CONTEXT)]
            messages += [{"role": "user", "content": text} for text in texts]
        elif "output" in item:
            output = {"type": "tool_result", "content": "\n".join(_texts(item["output"]))}
            messages.append({"role": "user", "content": [output]})
        elif messages and messages[-1]["role"] != "assistant":  # The items of one reply follow each other.
            messages.append({"role": "assistant"})
    tools = [tool for group in tools for tool in group.get("tools", [group]) if "name" in tool]
    return {"model": body["model"], "system": "\n".join(system), "messages": messages, "tools": tools, "stream": True}


def events(message: Json) -> Iterator[Json]:
    yield {"type": "response.created", "response": {"id": message["id"]}}
    for block in message["content"]:
        yield {"type": "response.output_item.done", "item": _item(block)}
    usage = message["usage"]
    read, written = usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]
    everything = usage["input_tokens"] + read + written
    counts = {
        "input_tokens": everything,
        "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "output_tokens": usage["output_tokens"],
        "total_tokens": everything + usage["output_tokens"],
    }
    yield {"type": "response.completed", "response": {"id": message["id"], "usage": counts}}


def _texts(content: str | list[Json]) -> list[str]:
    return [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]


def _item(block: Json) -> Json:
    if block["type"] == "text":
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": block["text"]}]}
    call = {"call_id": block["id"], "name": block["name"]}
    if block["name"] in ("apply_patch", "exec"):  # These take free text.
        return call | {"type": "custom_tool_call", "input": block["input"]["command"]}
    return call | {"type": "function_call", "arguments": json.dumps(block["input"])}
