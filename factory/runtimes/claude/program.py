"""Which Claude Code to run. Its version is read from how it is installed, which costs no process."""

import json
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

from factory.domain.config import RuntimeConfig

OLDEST = (2, 1, 358)
"""The oldest on which a failing guard is known to block, and a prompt to stay text."""


def command(config: RuntimeConfig) -> tuple[str, ...]:
    if config.command:
        return config.command
    own = shutil.which("claude")
    return (own if own and _version(Path(own).resolve()) >= OLDEST else str(bundled()),)


def bundled() -> Path:
    """The one that comes with claude-agent-sdk, found without importing it."""
    spec = find_spec("claude_agent_sdk")
    assert spec and spec.origin
    return Path(spec.origin).parent / "_bundled" / "claude"


def _version(program: Path) -> tuple[int, ...]:
    """The native installer names the file after its version, and npm puts a manifest above it."""
    name = program.name
    for folder in program.parents[:2]:
        if folder.name.startswith("claude-code") and (manifest := folder / "package.json").is_file():
            name = json.loads(manifest.read_bytes())["version"]
    return tuple(map(int, name.split("."))) if re.fullmatch(r"\d+\.\d+\.\d+", name) else ()
