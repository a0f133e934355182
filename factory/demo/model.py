"""A stand-in for Anthropic's Messages API and OpenAI's Responses API: a plain function decides what the model says.

    def script(conversation: Conversation) -> Reply:
        return bash("make test") if conversation.step == 0 else result(status="done", summary="Tested.")

    with ScriptedModel(script) as model:
        ...  # point an agent at model.url

`bash` and `result` take the form that the calling agent understands.
Token counts are made up, from the sizes of requests and replies.
"""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self

from factory.demo import responses
from factory.domain.usage import Usage

Json = dict[str, Any]
RESULT_TOOL = "StructuredOutput"


@dataclass(frozen=True)
class Reply:
    """What the model answers. `say("Testing.") + bash("make")` is one reply with both."""

    blocks: tuple[Json, ...] = ()
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0

    def __add__(self, other: "Reply") -> "Reply":
        return replace(self, blocks=self.blocks + other.blocks)

    def after(self, seconds: float) -> "Reply":
        return replace(self, delay=seconds)


def say(text: str) -> Reply:
    return Reply(({"type": "text", "text": text},))


def call(tool: str, /, **arguments: Any) -> Reply:
    return Reply(({"type": "tool_use", "name": tool, "input": arguments},))


def bash(command: str) -> Reply:
    return call("Bash", command=command)


def result(**fields: Any) -> Reply:
    return call(RESULT_TOOL, **fields)


def error(status: int, kind: str, message: str) -> Reply:
    return Reply(({"type": kind, "message": message},), status)


class ToolResult(NamedTuple):
    text: str
    failed: bool


@dataclass(frozen=True)
class Conversation:
    """One request, as a script sees it."""

    session: str
    model: str
    system: str
    tools: tuple[str, ...]
    prompts: tuple[str, ...]
    results: tuple[ToolResult, ...]
    """The tools' answers since the latest prompt."""
    step: int
    """How many times the model has replied since the latest prompt."""

    @property
    def prompt(self) -> str:
        return self.prompts[-1]


@dataclass(frozen=True)
class Request:
    conversation: Conversation
    body: str
    size: int
    arrived: float
    """Seconds since the epoch."""
    headers: Mapping[str, str]
    """With names in lower case."""


Script = Callable[[Conversation], Reply]


def steps(*replies: Reply) -> Script:
    """A script that gives these replies in order after each prompt, and then repeats the last."""
    return lambda conversation: replies[min(conversation.step, len(replies) - 1)]


class ScriptedModel:
    """Serves `script`, from several threads at once. An exception in the script is raised again on exit."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self.requests: list[Request] = []
        self.usage = Usage()
        """All the tokens handed out."""
        self._errors: list[Exception] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def answer(self, request: Request) -> Reply:
        self.requests.append(request)
        try:
            reply = self.script(request.conversation)
        except Exception as failure:
            self._errors.append(failure)
            return error(400, "invalid_request_error", f"The script failed: {failure!r}")
        self._closed.wait(reply.delay)
        return replace(reply, blocks=tuple(_adapted(block, request.conversation.tools) for block in reply.blocks))

    def charge(self, request: Request, reply: Reply) -> Usage:
        """Four bytes make a token. The system prompt is written to the cache once, and read from it afterwards."""
        stable = len(request.conversation.system) // 4
        cached = stable if request.conversation.step else 0
        usage = Usage(request.size // 4 - stable, len(json.dumps(reply.blocks)) // 4, cached, stable - cached)
        with self._lock:
            self.usage += usage
        return usage


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # Agents get killed in mid-request.
            super().handle()

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.partition("?")[0]
        if not path.endswith(("/v1/messages", "/responses")):
            return self._refuse(error(404, "not_found_error", f"{self.path} is not scripted"))
        body, headers = json.loads(raw), {name.lower(): value for name, value in self.headers.items()}
        session = headers.get("x-claude-code-session-id") or body.get("prompt_cache_key", "")
        body, events = (responses.as_messages(body), responses.events) if "input" in body else (body, _events)
        conversation = _conversation(body, session)
        request = Request(conversation, raw.decode(), len(raw), time.time(), headers)
        reply = self.server.model.answer(request)
        if reply.status != 200:
            return self._refuse(reply)
        message = _message(conversation.model, reply, self.server.model.charge(request, reply))
        if not body.get("stream"):
            return self._send(reply, "application/json", json.dumps(message))
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events(message))
        return self._send(reply, "text/event-stream", stream)

    def _refuse(self, reply: Reply) -> None:
        self._send(reply, "application/json", json.dumps({"type": "error", "error": reply.blocks[0]}))

    def _send(self, reply: Reply, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response(reply.status)
        for name, value in {"content-type": content_type, "content-length": str(len(body)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _adapted(block: Json, tools: tuple[str, ...]) -> Json:
    """Scripts name Claude Code's tools. Other agents have their own shell, and give a result as their last words."""
    if block.get("name") == RESULT_TOOL and RESULT_TOOL not in tools:
        return {"type": "text", "text": json.dumps(block["input"])}
    if block.get("name") == "Bash" and "exec" in tools:  # Codex's newer models call tools from JavaScript.
        code = f"text(await tools.exec_command({json.dumps({'cmd': block['input']['command']})}))"
        return block | {"name": "exec", "input": {"command": code}}
    if block.get("name") == "Bash":
        for tool, key in (("exec_command", "cmd"), ("bash", "command")):
            if tool in tools:
                return block | {"name": tool, "input": {key: block["input"]["command"]}}
    return block


def _conversation(body: Json, session: str) -> Conversation:
    prompts: list[str] = []
    results: list[ToolResult] = []
    step = 0
    for message in body["messages"]:
        if message["role"] == "assistant":
            step += 1
        elif message["role"] == "user":
            for block in _blocks(message["content"]):
                if block["type"] == "tool_result":
                    results.append(ToolResult(_text(block.get("content", "")), block.get("is_error", False)))
                elif block["type"] == "text" and not block["text"].startswith("<system-reminder>"):
                    prompts.append(block["text"])
                    results, step = [], 0
    tools = tuple(tool["name"] for tool in body.get("tools", ()))
    system = _text(body.get("system", ""))
    return Conversation(session, body["model"], system, tools, tuple(prompts), tuple(results), step)


def _blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _text(content: str | list[Json]) -> str:
    return "\n".join(block["text"] for block in _blocks(content) if block["type"] == "text")


def _message(model: str, reply: Reply, usage: Usage) -> Json:
    calls = any(block["type"] == "tool_use" for block in reply.blocks)
    return {
        "type": "message",
        "id": f"msg_{uuid.uuid4().hex}",
        "role": "assistant",
        "model": model,
        "content": [b | {"id": f"toolu_{uuid.uuid4().hex}"} if b["type"] == "tool_use" else b for b in reply.blocks],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
        },
    }


def _events(message: Json) -> Iterator[Json]:
    usage = message["usage"]
    opening: Json = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    closing = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": closing, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}
