"""The settings that ACP has no words for. Left to itself OpenCode asks no permission, and obeys the repository."""

import json

from factory.host.sandbox import DUMMY_KEY, Box
from factory.runtimes.base import RuntimeFailure, Turn
from factory.runtimes.process import launcher

_OFF = ("AUTOUPDATE", "CLAUDE_CODE", "EXTERNAL_SKILLS", "LSP_DOWNLOAD", "MODELS_FETCH", "PROJECT_CONFIG")


def launch(turn: Turn, box: Box) -> str:
    """OpenCode would fetch a library for plugins at each start, though it has none."""
    return launcher(box, _environment(turn, box), {box.home / ".config/opencode/.npmrc": "offline=true\n"})


def _environment(turn: Turn, box: Box) -> dict[str, str]:
    provider, _, model = (turn.model or "").partition("/")
    if not model:
        raise RuntimeFailure("fault", f"OpenCode names a model PROVIDER/MODEL, not {provider}. Mend it in config.toml.")
    asked = ("bash", "read", "glob", "grep", *(["edit"] if "Write" in turn.tools else []))
    settings = {
        "model": turn.model,
        "small_model": turn.model,
        "enabled_providers": [provider],
        "provider": {provider: {"options": {"baseURL": box.model_url, "apiKey": DUMMY_KEY}, "models": {model: {}}}},
        # The guard knows which folders a role may use, and is asked about the call itself.
        "permission": {"*": "deny", "external_directory": "allow", **dict.fromkeys(asked, "ask")},
        "agent": {"title": {"disable": True}},
        "share": "disabled",
        "snapshot": False,
        "formatter": False,
        "lsp": False,
    }
    return {f"OPENCODE_DISABLE_{name}": "1" for name in _OFF} | {
        "OPENCODE_PURE": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(round(turn.patience * 1000)),
    }
