"""OpenAI's Codex, through `codex exec`, on any endpoint that speaks the Responses API."""

import tomlkit

from factory.domain.transcript import Entry
from factory.guard.policy import ToolCall
from factory.host.sandbox import DUMMY_KEY, Box
from factory.runtimes.adapter import HOOK_SECONDS, Adapter, briefing, events, hook, result_in
from factory.runtimes.base import Reply, RuntimeFailure, Turn
from factory.runtimes.process import AgentProcess, launcher, started
from factory.runtimes.watch import Watch

UNWANTED = (
    *("apps", "plugins", "goals", "image_generation", "enable_request_compression", "unbounded_connection_retries"),
    "unified_exec_tty",  # No hook hears what is typed into a terminal.
)


class Codex(Adapter):
    async def talk(self, turn: Turn, box: Box, watch: Watch) -> Reply:
        home = box.agent / "codex"
        # A resumed conversation keeps the instructions with which it began.
        prompt = f"{briefing(turn, box)}\n\n{turn.text}" if turn.session else turn.text
        options = [
            *("exec", "--json", "--skip-git-repo-check", "--enable=hooks"),
            "--dangerously-bypass-hook-trust",  # Ours is the only hook, and an untrusted one is skipped in silence.
            *([f"--model={turn.model}"] if turn.model else []),
            *(["resume", "--", turn.session] if turn.session else []),
        ]
        async with hook(box, lambda call: watch.permit(_translated(call))) as guard:
            files = {home / "config.toml": _settings(turn, box, guard), home / "hooks.json": "{}"}
            launch = launcher(box, {"CODEX_HOME": str(home)}, files)
            async with started(box, [launch, *self.command, *options, "-"]) as process:
                return await _listen(process, prompt, watch)


async def _listen(process: AgentProcess, prompt: str, watch: Watch) -> Reply:
    session, words, running = None, "", set[str]()
    async for event in events(process, prompt):
        match event:
            case {"type": "thread.started", "thread_id": str(name)}:
                watch.observer.session(session := name)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(words)}}:
                watch.say(words)
            case {"type": "item.completed", "item": {"type": "reasoning", "text": str(thought)}}:
                watch.say(thought)
            case {"item": {"type": "command_execution" | "file_change" as kind, "id": str(name), **item}}:
                tool = "Bash" if kind == "command_execution" else "apply_patch"
                if name not in running:
                    running.add(name)
                    watch.ran(tool)
                if event["type"] == "item.completed":
                    watch.observer.record(Entry("output", str(item.get("aggregated_output", item["status"])), tool))
            case {"type": "turn.failed", "error": {"message": str(error)}}:
                await process.wait_briefly()
                raise watch.explain(RuntimeFailure("fault", f"Codex failed ({error}). Check its settings."))
            case {"type": "turn.completed"}:
                await process.wait_briefly()  # It saves the conversation as it leaves.
                return Reply(result_in(words), session)
    raise await process.fault("Codex")


def _translated(call: ToolCall) -> ToolCall:
    return ToolCall("Read", {"file_path": call.input.get("path")}, call.cwd) if call.tool == "view_image" else call


def _settings(turn: Turn, box: Box, guard: str) -> str:
    """The result's schema goes into the briefing: `--output-schema` is strict, and refuses optional fields."""
    provider = {
        "name": "factory",
        "base_url": box.model_url,
        "wire_api": "responses",
        "http_headers": {"Authorization": f"Bearer {DUMMY_KEY}"},
        "request_max_retries": 2,
        "stream_max_retries": 1,
    }
    handler = {"type": "command", "command": guard, "timeout": HOOK_SECONDS, "onFailure": "block"}
    return tomlkit.dumps(
        {
            "developer_instructions": briefing(turn, box),
            "model_provider": "factory",
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",  # It is in ours. Its own forbids `git commit`.
            "allow_login_shell": False,  # /etc/profile would replace the PATH.
            "project_doc_max_bytes": 0,  # The packet has the base's AGENTS.md. The checkout has the branch's.
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "agents": {"enabled": False},
            "skills": {"include_instructions": False, "bundled": {"enabled": False}},
            "features": dict.fromkeys(UNWANTED, False),
            "projects": {str(box.checkout): {"trust_level": "untrusted"}},
            "model_providers": {"factory": provider},
            "hooks": {"PreToolUse": [{"matcher": ".*", "hooks": [handler]}]},
        }
    )
