"""How Claude Code is paid for: a key or token in the environment, or the owner's saved login."""

import os
from pathlib import Path
from typing import NamedTuple

from factory.domain.config import RuntimeConfig
from factory.runtimes import keys
from factory.runtimes.failure import RuntimeFailure

API = "https://api.anthropic.com"
VARIABLES = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN")
"""In Claude Code's own order of precedence."""


class Key(NamedTuple):
    """A secret that stays outside the sandbox. Claude Code is given a dummy in the same variable."""

    url: str
    variable: str
    source: str
    """The owner's variable, which holds the real one."""

    @property
    def remedy(self) -> str:
        renewal = " from `claude setup-token`" if self.variable == "CLAUDE_CODE_OAUTH_TOKEN" else ""
        return f"Set {self.source} to a valid one{renewal}."


class Login(NamedTuple):
    """The file that `claude` signs in with. Only Claude Code reads and renews it."""

    url: str
    store: Path
    inode: int

    @property
    def remedy(self) -> str:
        return "Run `claude auth login`."

    @property
    def replaced(self) -> bool:
        """The owner's own Claude Code renews by replacing the file, and a sandbox goes on seeing the old one."""
        return self.store.exists() and self.store.stat().st_ino != self.inode


def find(config: RuntimeConfig) -> Key | Login:
    url = config.base_url or os.environ.get("ANTHROPIC_BASE_URL") or API
    if config.key_env and keys.find(config):
        return Key(url, config.key_env if config.key_env in VARIABLES else "ANTHROPIC_API_KEY", config.key_env)
    for variable in VARIABLES:
        if keys.read(variable):
            return Key(url, variable, variable)
    store = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute() / ".credentials.json"
    if store.is_file():
        return Login(url, store, store.stat().st_ino)
    raise RuntimeFailure(
        "login",
        "Claude Code has no credential. Run `claude auth login`, or set ANTHROPIC_API_KEY, "
        "or set CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`.",
    )
