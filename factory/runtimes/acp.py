"""Any agent that speaks the Agent Client Protocol. The guard answers its requests for permission."""

import json
import math
import re
import shlex
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from acp.client.connection import ClientSideConnection

from factory.domain.transcript import Entry
from factory.domain.usage import Usage
from factory.guard.policy import ToolCall
from factory.host.sandbox import DUMMY_KEY, Box
from factory.runtimes import opencode, requirements
from factory.runtimes.adapter import Adapter, briefing, result_in
from factory.runtimes.base import Reply, RuntimeFailure, Turn
from factory.runtimes.failure import Cause
from factory.runtimes.process import launcher, started
from factory.runtimes.watch import Watch

ENDPOINTS = {"ANTHROPIC": "ANTHROPIC_BASE_URL", "OPENAI": "OPENAI_BASE_URL", "GEMINI": "GOOGLE_GEMINI_BASE_URL"}
"""Where the providers' own libraries look for another address."""
CHANGING = ("execute", "edit", "delete", "move")
"""Kinds of call that must not run unasked."""
_NO_PROGRAM = re.compile(r"(cd|export|unset)( +[\w./~=:-]+)*")
"""OpenCode does not ask about these."""


class Acp(Adapter):
    async def talk(self, turn: Turn, box: Box, watch: Watch) -> Reply:
        env = {f"{provider}_API_KEY": DUMMY_KEY for provider in ENDPOINTS}
        env |= dict.fromkeys(ENDPOINTS.values(), box.model_url or "")
        launch = opencode.launch(turn, box) if requirements.is_opencode(self.config) else launcher(box, env)
        async with started(box, [launch, *self.command]) as process:
            client = _Client(watch, box.mounts[box.agent].with_name("acp-cost"))
            agent = acp.connect_to_agent(cast(acp.Client, client), process.stdin, process.stdout)
            try:
                session = await _open(agent, turn, box)
                watch.observer.session(session)
                if not turn.session:
                    client.counted.unlink(missing_ok=True)
                return Reply(await client.ask(agent, session, f"{briefing(turn, box)}\n\n{turn.text}"), session)
            except acp.RequestError as error:
                ending: Cause = "login" if error.code == acp.RequestError.auth_required().code else "fault"
                message = f"{self.command[0]} failed ({error}). Check the runtime's settings in config.toml."
                raise watch.explain(RuntimeFailure(ending, message)) from error
            except ConnectionError as error:
                raise await process.fault(self.command[0]) from error
            finally:
                with suppress(ConnectionError):
                    await agent.close()


async def _open(agent: ClientSideConnection, turn: Turn, box: Box) -> str:
    """No file system or terminal is offered: the agent uses its own, inside the sandbox."""
    abilities = (await agent.initialize(acp.PROTOCOL_VERSION)).agent_capabilities
    opened: schema.NewSessionResponse | schema.LoadSessionResponse
    if not (session := turn.session):
        opened = await agent.new_session(cwd=str(box.checkout))
        session = opened.session_id
    elif abilities and abilities.load_session:
        opened = await agent.load_session(cwd=str(box.checkout), session_id=session)
    else:
        raise RuntimeFailure("fault", "This agent cannot resume one.")
    for option in opened.config_options or ():
        if option.category == "model" and turn.model not in (None, option.current_value):
            await agent.set_config_option(config_id=option.id, session_id=session, value=str(turn.model))
    return session


@dataclass
class _Call:
    """A tool call is told in pieces, and a request for permission may leave out what was told before."""

    kind: str = "other"
    input: dict[str, Any] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    allowed: bool | None = None

    def learn(self, news: schema.ToolCall | schema.ToolCallUpdate) -> None:
        self.kind = news.kind or self.kind
        self.input |= news.raw_input if isinstance(news.raw_input, dict) else {}
        diffs = [part for part in news.content or () if isinstance(part, schema.FileEditToolCallContent)]
        self.paths = list(dict.fromkeys([*self.paths, *(each.path for each in [*(news.locations or ()), *diffs])]))

    def parts(self) -> list[ToolCall]:
        """In the guard's words. It denies a command or a change that the agent does not spell out."""
        paths: list[Any] = self.paths or [self.input.get("filePath") or self.input.get("path")]
        match self.kind:
            case "execute":
                command = self.input.get("command")
                command = shlex.join(map(str, command)) if isinstance(command, list) else command
                return [ToolCall("Bash", {"command": command}, self.input.get("workdir") or self.input.get("cwd"))]
            case "edit" | "delete" | "move":
                return [ToolCall("Write", {"file_path": path}) for path in paths]
            case "read":
                return [ToolCall("Read", {"file_path": path}) for path in paths]
            case "search":
                return [ToolCall("Grep", {"pattern": self.input.get("pattern"), "path": path}) for path in paths]
        return [ToolCall(self.kind, self.input)]


class _Client:
    def __init__(self, watch: Watch, counted: Path) -> None:
        self.counted = counted
        """Holds the dollars of the session that earlier turns have counted. It is outside the sandbox."""
        self._watch = watch
        self._calls = defaultdict[str, _Call](_Call)
        self._words: list[str] = []
        self._denials: list[str] = []
        self._listening = False
        """Not while a loaded session replays its past."""

    async def ask(self, agent: ClientSideConnection, session: str, text: str) -> dict[str, Any] | None:
        """A rejection carries no reason, so an agent that stops at one is told why and goes on."""
        self._listening = True
        while True:
            await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=text)])
            if (result := result_in(self._flush())) is not None or self._watch.messages or not self._denials:
                return result
            text = "\n\n".join(["The guard denied a call.", *self._denials, "Carry on."])
            self._denials.clear()

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        """Never "always": the guard would not be asked again."""
        self._flush()
        call = self._calls[tool_call.tool_call_id]
        call.learn(tool_call)
        parts = call.parts()
        shown = parts[0] if call.kind == "execute" else ToolCall(parts[0].tool, {**call.input, **parts[0].input})
        decision = self._watch.permit(shown, parts)
        call.allowed = decision.allowed
        if not decision.allowed:
            self._denials.append(decision.reason)
        for option in options:
            if option.kind == ("allow_once" if decision.allowed else "reject_once"):
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def session_update(self, update: object, **_: Any) -> None:
        match update:
            case schema.UsageUpdate(cost=schema.Cost(amount=total, currency="USD")) if self._listening:
                self._hear_cost(total)
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)) if self._listening:
                self._words.append(text)
            case schema.ToolCallStart() | schema.ToolCallProgress() if self._listening:
                self._hear_tool(update)

    def _hear_cost(self, total: float) -> None:
        """It is the whole session's, and zero for a model whose price the agent does not know."""
        more = total - (float(self.counted.read_text() or 0) if self.counted.exists() else 0)
        if more > 0 or math.isnan(more):
            self.counted.write_text(str(total))
            if not self._watch.price:
                self._watch.hear(Usage(usd=more))

    def _hear_tool(self, news: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        self._flush()
        call = self._calls[news.tool_call_id]
        call.learn(news)
        if news.status not in ("completed", "failed"):
            return
        part, ran = call.parts()[0], news.status == "completed"
        if call.allowed is None:
            self._watch.observer.record(Entry("call", json.dumps(call.input, ensure_ascii=False), part.tool))
        harmless = call.kind not in CHANGING or _NO_PROGRAM.fullmatch(str(part.input.get("command")))
        if ran and not call.allowed and (call.allowed is False or not harmless):
            self._watch.unguarded(part.tool)
        if call.allowed is not False:
            blocks = [each.content for each in news.content or () if isinstance(each, schema.ContentToolCallContent)]
            text = "\n".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))
            self._watch.observer.record(Entry("output", text, part.tool))

    def _flush(self) -> str:
        words, self._words = "".join(self._words), []
        self._watch.say(words)
        return words
