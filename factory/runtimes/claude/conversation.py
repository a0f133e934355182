"""One turn with a running Claude Code, through its SDK."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, Literal

import claude_agent_sdk as sdk

from factory.domain.transcript import Entry
from factory.domain.usage import Window
from factory.guard.policy import Decision, ToolCall
from factory.runtimes.base import Observer, Reply, RuntimeFailure, Turn
from factory.runtimes.claude.account import Key, Login
from factory.runtimes.claude.endings import Unresumable, api_failure
from factory.runtimes.claude.meter import Meter
from factory.runtimes.failure import broken_guard, overspent
from factory.runtimes.process import GRACE, AgentProcess

RESULT_TOOL = "StructuredOutput"


class Pipes(sdk.Transport):
    """The SDK's own transport would hand Claude Code our environment, and drops the figures that the meter needs."""

    def __init__(self, process: AgentProcess, meter: Meter) -> None:
        self._process, self._meter = process, meter
        self.settled = asyncio.Event()
        """Set while every request so far has been accounted for."""
        self.settled.set()

    async def connect(self) -> None:
        """The process is running already."""

    def is_ready(self) -> bool:
        return not self._process.stdin.is_closing()

    async def write(self, data: str) -> None:
        self._process.stdin.write(data.encode())

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        async for line in self._process.lines():
            if not (line.startswith(b"{") and line.endswith(b"\n")):
                continue
            message = json.loads(line)
            if message["type"] == "stream_event":
                self._meter.stream(message["event"])
                self.settled.clear()
                continue
            if message["type"] == "result":
                self._meter.settle(message)
                self.settled.set()
            yield message
        self.settled.set()
        raise sdk.CLIConnectionError("its output ended")

    async def end_input(self) -> None:
        self._process.stdin.close()

    async def close(self) -> None:
        """Claude Code saves the conversation as it leaves."""
        await self.end_input()
        await self._process.wait_briefly()


class Conversation:
    def __init__(self, process: AgentProcess, turn: Turn, observer: Observer, payer: Key | Login, meter: Meter) -> None:
        self._process, self._turn, self._observer, self._payer = process, turn, observer, payer
        self._meter = meter
        self._pipes = Pipes(process, self._meter)
        guard = sdk.HookMatcher(hooks=[self._before_tool], on_failure="block")
        options = sdk.ClaudeAgentOptions(
            hooks={"PreToolUse": [guard]}, can_use_tool=self._confirm, verbatim_prompts=True
        )
        self._client = sdk.ClaudeSDKClient(options, self._pipes)
        self._unanswered: set[str] = set()
        self._tools: dict[str, str] = {}
        self._decisions: dict[str | None, Decision] = {}
        self._failure: RuntimeFailure | None = None
        self._api_error: str | None = None
        self._resets_at: float | None = None

    async def hold(self) -> Reply:
        try:
            async with self._client:
                try:
                    result = await self._exchange()
                finally:
                    await self._interrupt()
        except sdk.ClaudeSDKError as error:
            fault = await self._process.fault("Claude Code")
            if self._never_resumed and self._process.code == 1:  # It gave up by itself, and was not killed.
                raise Unresumable(str(fault)) from error
            self._observer.record(Entry("notice", f"Claude Code failed: {error}"))
            raise fault from error
        return self._conclude(result)

    async def _exchange(self) -> sdk.ResultMessage:
        """A message from the owner that crosses with the result is answered too."""
        await self._send("prompt", self._turn.text)
        relay = asyncio.create_task(self._relay())
        try:
            async for message in self._client.receive_messages():
                if isinstance(message, sdk.ResultMessage):
                    self._unanswered -= set(message.user_message_uuids or self._unanswered)
                    if message.is_error or self._failure or not self._unanswered:
                        return message
                self._hear(message)
        finally:
            relay.cancel()
        raise sdk.CLIConnectionError("it gave no result")

    async def _relay(self) -> None:
        while True:
            await self._send("message", await self._observer.message())

    async def _send(self, kind: Literal["prompt", "message"], text: str) -> None:
        async def one() -> AsyncIterator[dict[str, Any]]:
            yield {"type": "user", "uuid": name, "message": {"role": "user", "content": text}}

        self._unanswered.add(name := str(uuid.uuid4()))
        self._observer.record(Entry(kind, text))
        await self._client.query(one())

    async def _interrupt(self) -> None:
        """Only a result states the dollars, and an interrupted turn still gives one."""
        if self._unanswered and not self._process.stdout.at_eof():
            with suppress(TimeoutError, sdk.ClaudeSDKError):
                async with asyncio.timeout(GRACE):
                    await self._client.interrupt()
                    await self._pipes.settled.wait()

    async def _before_tool(self, call: sdk.HookInput, _: str | None, __: sdk.HookContext) -> sdk.HookJSONOutput:
        assert call["hook_event_name"] == "PreToolUse"
        decision = self._decide(ToolCall(call["tool_name"], call["tool_input"], call["cwd"]))
        self._decisions[call["tool_use_id"]] = decision
        return {
            "continue_": self._failure is None,
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "allow" if decision.allowed else "deny",
                "permissionDecisionReason": decision.reason,
            },
        }

    async def _confirm(self, _: str, __: dict[str, Any], context: sdk.ToolPermissionContext) -> sdk.PermissionResult:
        """Claude Code asks again about files that it thinks sensitive. The guard's answer stands."""
        if (decision := self._decisions.get(context.tool_use_id)) and decision.allowed:
            return sdk.PermissionResultAllow()
        return sdk.PermissionResultDeny(message="The guard has not allowed this call.")

    def _decide(self, call: ToolCall) -> Decision:
        """A result that has been paid for is taken, even over the allowance."""
        if self._overspent and call.tool != RESULT_TOOL:
            self._failure = overspent()
        if self._failure is None:
            try:
                return self._observer.permit(call)
            except Exception as error:
                self._failure = broken_guard(error)
        return Decision(False, str(self._failure))

    def _hear(self, message: sdk.Message) -> None:
        match message:
            case sdk.SystemMessage(subtype="init", data=data):
                self._observer.session(data["session_id"])
            case sdk.SystemMessage(subtype="api_retry", data=data):
                self._observer.record(Entry("notice", f"The API failed ({data['error']}). Trying again."))
            case sdk.RateLimitEvent(rate_limit_info=limits):
                self._hear_limits(limits)
            case sdk.AssistantMessage(error=str(error)):
                self._api_error = error
            case sdk.AssistantMessage(content=blocks):
                for block in blocks:
                    self._hear_agent(block)
            case sdk.UserMessage(content=list(blocks)):
                for block in blocks:
                    if isinstance(block, sdk.ToolResultBlock):
                        self._hear_tool(block)

    def _hear_agent(self, block: sdk.ContentBlock) -> None:
        match block:
            case sdk.TextBlock(text=text) | sdk.ThinkingBlock(thinking=text) if text:
                self._observer.record(Entry("say", text))
            case sdk.ToolUseBlock(name=tool, input=arguments):
                self._tools[block.id] = tool
                command = arguments.get("command") if tool == "Bash" else None
                self._observer.record(Entry("call", str(command or json.dumps(arguments, ensure_ascii=False)), tool))

    def _hear_tool(self, block: sdk.ToolResultBlock) -> None:
        tool = self._tools.pop(block.tool_use_id, None)
        if (decision := self._decisions.pop(block.tool_use_id, None)) and not decision.allowed:
            self._observer.record(Entry("denial", decision.reason, tool))
            return
        parts = block.content if isinstance(block.content, list) else [{"text": block.content or ""}]
        self._observer.record(Entry("output", "\n".join(part.get("text", "[not text]") for part in parts), tool))
        if block.is_error and self._overspent:  # A malformed call never reaches the guard.
            raise overspent()

    def _hear_limits(self, limits: sdk.RateLimitInfo) -> None:
        """Of several windows, the fullest is the one that will stop the work."""
        self._resets_at = limits.resets_at if limits.status == "rejected" else None
        windows = [Window(w["utilization"], w["resetsAt"]) for w in limits.raw.get("unifiedWindows", {}).values()]
        if windows:
            self._observer.window(max(windows, key=lambda window: window.used))

    def _conclude(self, result: sdk.ResultMessage) -> Reply:
        if self._failure:
            raise self._failure
        if result.subtype == "error_max_budget_usd":
            raise overspent()
        if not result.is_error or result.subtype == "error_max_structured_output_retries":
            output = result.structured_output
            return Reply(output if isinstance(output, dict) else None, result.session_id)
        words = " ".join((result.result or " ".join(result.errors or [result.subtype])).split())[:500]
        failure = api_failure(self._api_error, words, self._payer, self._resets_at)
        is_about_history = failure.ending == "fault" and (result.api_error_status in (400, 413) or not self._api_error)
        raise Unresumable(str(failure)) if self._never_resumed and is_about_history else failure

    @property
    def _overspent(self) -> bool:
        return self._turn.allowance.less(self._meter.total).exhausted

    @property
    def _never_resumed(self) -> bool:
        return self._turn.session is not None and not self._meter.total.tokens
