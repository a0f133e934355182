"""What each kind of runtime needs before an agent can start. Nothing here starts a process or calls a model."""

import shutil
from pathlib import Path

from factory.domain.config import RuntimeConfig
from factory.runtimes import installation, keys
from factory.runtimes.claude import account, program
from factory.runtimes.failure import RuntimeFailure

OPENAI = "https://api.openai.com/v1"


def command(config: RuntimeConfig) -> tuple[str, ...]:
    match config.kind:
        case "claude":
            return program.command(config)
        case "codex":
            return config.command or ("codex",)
        case "cursor":
            return config.command or ("cursor-agent" if shutil.which("cursor-agent") else "agent",)
    return config.command


def api(config: RuntimeConfig) -> str | None:
    return config.base_url or (OPENAI if config.kind == "codex" else None)


def is_opencode(config: RuntimeConfig) -> bool:
    return config.kind == "acp" and any(Path(word).name.startswith("opencode") for word in config.command)


def check(config: RuntimeConfig) -> None:
    if mistake := _mistake(config):
        raise RuntimeFailure("fault", f"{mistake} in config.toml.")
    if config.kind == "claude":
        account.find(config)
    else:
        keys.find(config)
    installation.locate(command(config))


def _mistake(config: RuntimeConfig) -> str | None:
    if config.kind == "cursor" and config.base_url:
        return "Cursor talks only to its own servers. Remove the runtime's `base_url`"
    if config.kind == "acp" and not config.base_url:
        return "An ACP agent reaches its model through the factory, which counts the cost. Set the runtime's `base_url`"
    if is_opencode(config) and not config.models:  # Or it would send the code to a hosted model of its own choice.
        return 'OpenCode needs a model. Give the runtime `models = { standard = "PROVIDER/MODEL" }`'
    return None
