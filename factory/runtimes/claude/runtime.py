"""How Claude Code is started: its sandbox, its environment and its options."""

import json
import os
import threading
from functools import cached_property
from pathlib import Path

from factory.domain.config import RuntimeConfig, Tier
from factory.domain.transcript import Entry
from factory.host.sandbox import DUMMY_KEY, Box, ModelEndpoint
from factory.host.sandbox.spec import INSIDE
from factory.runtimes import installation, keys
from factory.runtimes.base import Needs, Observer, Reply, RuntimeFailure, Turn
from factory.runtimes.claude import account, library, program
from factory.runtimes.claude.endings import Unresumable
from factory.runtimes.claude.meter import Meter
from factory.runtimes.failure import overspent
from factory.runtimes.process import launcher, share, started
from factory.runtimes.tap import Tap

MODELS: dict[Tier, str] = {"light": "haiku", "standard": "sonnet", "strong": "opus"}
LOGIN = INSIDE["agent"] / "login"
LOGIN_HOSTS = ("api.anthropic.com", "platform.claude.com")

# Stands in for Claude Code's own system prompt, which is 6 kB and written for a person at a terminal.
PREAMBLE = """\
You work unattended: nobody answers questions. Make independent tool calls together. Output over 30 kB is lost, so \
send it to a file in $TMPDIR and read that in parts. A denied call says what to do instead. Finish by calling \
StructuredOutput with your result."""

SWITCHES = {
    "CLAUDE_CODE_ENTRYPOINT": "sdk-py",
    "CLAUDE_CODE_MAX_RETRIES": "2",  # The default spends three minutes on a dead key. The factory backs off by itself.
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # Or a command that times out would run on. `&` still works.
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
    "ENABLE_CLAUDEAI_MCP_SERVERS": "false",
}


class Claude:
    def __init__(self, config: RuntimeConfig) -> None:
        self._config = config
        self._command = program.command(config)
        self._tap = Tap()
        # The SDK loads while the checkout, the sandbox and Claude Code itself start.
        threading.Thread(target=library.load).start()

    @cached_property
    def _payer(self) -> account.Key | account.Login:
        return account.find(self._config)

    def needs(self, turn: Turn) -> Needs:
        payer = self._payer
        needs = Needs(
            readable=(*installation.readable(self._command), *_extensions(turn)),
            env=installation.variables(self._config.env),
        )
        if isinstance(payer, account.Key):
            return needs._replace(model=ModelEndpoint(payer.url, keys.read(payer.source), self._tap))
        return needs._replace(
            mounts={LOGIN: _renewal_locks(), LOGIN / payer.store.name: payer.store},
            hosts=LOGIN_HOSTS,
            model=None if payer.url == account.API else ModelEndpoint(payer.url),
        )

    async def converse(self, turn: Turn, box: Box, observer: Observer) -> Reply:
        if turn.session:
            try:
                return await self._converse(turn, box, observer)
            except Unresumable as failure:
                observer.record(Entry("notice", f"Starting a new conversation. {failure}"))
        return await self._converse(turn._replace(session=None, text=turn.whole_text), box, observer)

    async def _converse(self, turn: Turn, box: Box, observer: Observer) -> Reply:
        if turn.allowance.exhausted:
            raise overspent()
        meter = Meter(observer.spent)
        self._tap.listen(meter.overhear)
        launch = launcher(box, _environment(turn, box, self._payer))
        async with started(box, [launch, *self._command, *self._options(turn, box)]) as process:
            library.load()
            from factory.runtimes.claude.conversation import Conversation

            return await Conversation(process, turn, observer, self._payer, meter).hold()

    def _options(self, turn: Turn, box: Box) -> list[str]:
        tools = (*turn.tools, "Skill") if turn.plugins else turn.tools
        options = {
            "input-format": "stream-json",
            "output-format": "stream-json",
            "model": turn.model_among(MODELS | self._config.models) or MODELS["standard"],
            "system-prompt-file": share(box, "instructions", f"{PREAMBLE}\n\n{turn.packet.instructions}"),
            "system-prompt-snapshot": "off",  # A resumed conversation gets today's instructions.
            "json-schema": json.dumps(turn.packet.schema),
            "max-budget-usd": f"{max(turn.allowance.usd, 1e-6):f}",
            "tools": ",".join(tools),
            "permission-mode": "default",
            "permission-prompt-tool": "stdio",  # With "dontAsk", no agent could edit .vscode/ or .gitmodules.
            "settings": json.dumps({"permissions": {"deny": _private(box)}}),
            "setting-sources": "",  # Not the repository's settings, hooks or plugins.
            "mcp-config": share(box, "mcp.json", json.dumps({"mcpServers": dict(turn.mcp_servers)})),
        }
        return [
            *("--print", "--verbose", "--include-partial-messages", "--strict-mcp-config"),
            *(f"--{name}={value}" for name, value in options.items()),
            *(f"--plugin-dir={folder}" for folder in turn.plugins),
            *([f"--resume={turn.session}"] if turn.session else []),
        ]


def _environment(turn: Turn, box: Box, payer: account.Key | account.Login) -> dict[str, str]:
    timeout = str(round(turn.patience * 1000))
    env = SWITCHES | {
        "CLAUDE_CONFIG_DIR": str(box.agent / "claude"),
        "ANTHROPIC_BASE_URL": box.model_url or account.API,
        "BASH_DEFAULT_TIMEOUT_MS": timeout,
        "BASH_MAX_TIMEOUT_MS": timeout,
    }
    if isinstance(payer, account.Key):
        return env | {payer.variable: DUMMY_KEY}
    if LOGIN not in box.mounts:  # The sandbox is off.
        return env | {"CLAUDE_SECURESTORAGE_CONFIG_DIR": str(payer.store.parent)}
    return env | {
        "CLAUDE_SECURESTORAGE_CONFIG_DIR": str(LOGIN),
        "CLAUDE_CODE_SHELL_PREFIX": str(box.shell_prefix),
        # Claude Code runs ~/.bashrc unconfined, and its file tools expand `~`: its own home must hold nothing.
        "HOME": str(box.home.with_name("nowhere")),
    }


def _private(box: Box) -> list[str]:
    """Claude Code's own refusal, behind the guard's, to turn its file tools on its login."""
    return [f"{tool}(/{folder}/**)" for tool in ("Read", "Edit") for folder in (box.agent, "/proc")]


def _extensions(turn: Turn) -> list[Path]:
    """The files of the owner's plugins and local MCP servers."""
    paths = [Path(folder) for folder in turn.plugins]
    for folder in paths:
        if not folder.is_dir():
            raise RuntimeFailure("fault", f"The plugin {folder} is missing. Mend the role's `plugins` in config.toml.")
    for server in turn.mcp_servers.values():
        if "command" in server:
            paths += installation.readable([server["command"], *server.get("args", ())])
    return paths


def _renewal_locks() -> Path:
    """Claude Code locks the folder of its login to renew it. All runs see this one, so they renew one at a time."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "factory" / "claude-login-locks"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
