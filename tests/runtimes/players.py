"""Each runtime's settings, for an agent that follows the scripted model."""

import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from factory.domain.config import RuntimeConfig
from factory.runtimes.claude.program import bundled

TOOLS = Path(__file__).parents[2] / ".tools/bin"
KEY_ENV = "MODEL_KEY"
HEAVY = ("codex", "opencode")


def settings(name, url):
    """Codex's hosted models and OpenCode's default one are never in reach: both are given this URL and no other."""
    stand_in = (sys.executable, "-I", "-S", str(Path(__file__).with_name("cursor_agent.py")), url)
    match name:
        case "claude":
            return RuntimeConfig("claude", (str(bundled()),), url, key_env=KEY_ENV)
        case "codex":
            return RuntimeConfig("codex", (str(TOOLS / "codex"),), url, {"standard": "gpt-5.5"}, key_env=KEY_ENV)
        case "cursor":
            return RuntimeConfig("cursor", stand_in, None, {"standard": "composer"}, key_env=KEY_ENV)
        case "opencode":
            models = {"standard": "anthropic/claude-haiku-4-5"}
            return RuntimeConfig("acp", (str(TOOLS / "opencode"), "acp"), f"{url}/v1", models, key_env=KEY_ENV)


def cast(bench, name):
    bench.config = settings(name, bench.model.url)
    bench.ports = (urlsplit(bench.model.url).port,) if name == "cursor" else ()


def on(*names):
    """Runs a test with each of these as the `player` fixture."""
    params = [pytest.param(name, marks=[pytest.mark.runtimes] if name in HEAVY else []) for name in names]
    return pytest.mark.parametrize("player", params, indirect=True)
