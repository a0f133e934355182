"""Cursor Agent in print mode, as https://cursor.com/docs/cli and https://cursor.com/docs/hooks describe it."""

import json
import shlex
from typing import Any

from factory.domain.transcript import Entry
from factory.domain.usage import Usage
from factory.guard.policy import ToolCall
from factory.host.sandbox import Box
from factory.runtimes import keys
from factory.runtimes.adapter import HOOK_SECONDS, Adapter, briefing, events, hook, python, result_in
from factory.runtimes.base import Needs, Reply, RuntimeFailure, Turn
from factory.runtimes.process import AgentProcess, launcher, share, started
from factory.runtimes.refusals import Refusal
from factory.runtimes.watch import Watch

HOSTS = ("*.cursor.sh", "*.cursorapi.com")
TOOLS = {"Shell": "Bash", "Delete": "Write"}
"""Hooks' names for tools, where they are not the guard's."""
GUARDED = {"shell": "Bash", "read": "Read", "write": "Write", "edit": "Write", "delete": "Write"}
"""Events' names for the tools that must not run unasked."""
COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")

SETTINGS = {
    "version": 1,
    "editor": {"vimMode": False},
    "permissions": {"allow": [], "deny": []},
    "network": {"useHttp1ForAgent": True},
}
"""The required fields, and the setting for working behind a proxy, which is the sandbox's only way out."""

_DENY = "import json, sys; _, r = sys.argv; print(json.dumps(dict(permission='deny', agent_message=r, user_message=r)))"


class Cursor(Adapter):
    def needs(self, turn: Turn) -> Needs:
        """Cursor documents no other endpoint, so its key cannot stay behind a proxy."""
        needs = super().needs(turn)
        return needs._replace(env={**needs.env, "CURSOR_API_KEY": keys.find(self.config) or ""}, hosts=HOSTS)

    async def talk(self, turn: Turn, box: Box, watch: Watch) -> Reply:
        # Given the id of a chat that is lost, Cursor opens an empty one without a word.
        text = turn.whole_text if turn.session else turn.text
        options = [
            *("--print", "--output-format", "stream-json", "--force", "--trust", "--sandbox", "disabled"),
            *("--workspace", str(box.checkout)),
            *([f"--model={turn.model}"] if turn.model else []),
            *([f"--resume={turn.session}"] if turn.session else []),
        ]
        async with hook(box, lambda call: watch.permit(_translated(call))) as guard:
            files = {"hooks.json": _hooks(box, guard), "cli-config.json": json.dumps(SETTINGS)}
            launch = launcher(box, {}, {box.home / ".cursor" / name: text for name, text in files.items()})
            async with started(box, [launch, *self.command, *options]) as process:
                return await self._listen(process, f"{briefing(turn, box)}\n\n{text}", watch)

    async def _listen(self, process: AgentProcess, prompt: str, watch: Watch) -> Reply:
        session, words = None, ""
        async for event in events(process, prompt):
            match event:
                case {"type": "system", "subtype": "init", "session_id": str(name)}:
                    watch.observer.session(session := name)
                case {"type": "assistant", "message": {"content": list(parts)}}:
                    words = "".join(part.get("text", "") for part in parts)
                    watch.say(words)
                case {"type": "tool_call", "subtype": "completed", "tool_call": dict(calls)}:
                    _hear_tool(calls, watch)
                case {"type": "result"}:  # Its `result` runs all of the agent's messages together.
                    if counts := event.get("usage"):
                        watch.hear(Usage(*(counts.get(name, 0) for name in COUNTS)))
                    await process.wait_briefly()
                    if event.get("is_error"):
                        raise self._explained(RuntimeFailure("fault", str(event.get("result"))), event.get("result"))
                    return Reply(result_in(words), session)
        fault = await process.fault("Cursor")
        raise self._explained(fault, process.last_words) if process.code == 1 else fault

    def _explained(self, fault: RuntimeFailure, words: object) -> RuntimeFailure:
        failure = Refusal.in_words(str(words)).failure(keys.variable(self.config))
        return fault if failure.ending == "fault" else failure


def _hooks(box: Box, guard: str) -> str:
    """Cursor wants JSON for an answer. It drops the whole file for one event name that it does not know."""
    script = f"""#!/bin/sh
reason=$({guard} 2>&1) && exec echo '{{"permission": "allow"}}'
exec {shlex.join(python("-c", _DENY))} "$reason"
"""
    handler = {"command": shlex.quote(share(box, "ask", script)), "timeout": HOOK_SECONDS, "failClosed": True}
    return json.dumps({"version": 1, "hooks": {"preToolUse": [handler]}})


def _translated(call: ToolCall) -> ToolCall:
    arguments = dict(call.input)
    if path := arguments.get("file_path") or arguments.get("path"):
        arguments |= {"file_path": path, "path": path}
    folder = arguments.get("working_directory") or arguments.get("cwd") or call.cwd
    return ToolCall(TOOLS.get(call.tool, call.tool), arguments, folder)


def _hear_tool(calls: dict[str, Any], watch: Watch) -> None:
    """A command that ran and failed has a `failure`. A call that a hook denied has neither that nor a `success`."""
    for name, call in calls.items():
        match call:
            case {"result": {"success": outcome} | {"failure": outcome}}:
                tool = GUARDED.get(name.removesuffix("ToolCall"))
                if tool == "Bash" or (tool and "success" in call["result"]):
                    watch.ran(tool)
                watch.observer.record(Entry("output", _text(outcome), tool or name))


def _text(outcome: Any) -> str:
    match outcome:
        case {"content": str(text)}:
            return text
        case {"stdout": str(text)}:
            return text + str(outcome.get("stderr", ""))
    return json.dumps(outcome, ensure_ascii=False)
