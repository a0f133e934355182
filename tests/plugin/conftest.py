import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from factory.assets import ASSETS
from factory.demo.model import ScriptedModel, say, steps
from factory.runtimes.claude.program import bundled

SOURCE = (".claude-plugin", "plugin", "factory", "hooks", "roles", "systemd", "web")


class Owner:
    """The real Claude Code, with an empty environment, a scratch home and a scripted model."""

    def __init__(self, shop, model):
        self.shop, self.model, self.home = shop, model, Path(os.environ["HOME"])
        self.env = {
            "HOME": str(self.home),
            "PATH": "/usr/bin:/bin",
            "FACTORY_HOME": str(shop.home.root),
            "ANTHROPIC_API_KEY": "a-dummy-key",
            "ANTHROPIC_BASE_URL": model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def run(self, *argv, input=""):
        options = {"cwd": self.shop.repo, "env": self.env, "input": input, "timeout": 900}
        done = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def claude(self, *arguments):
        return self.run(bundled(), *arguments)

    def link_cli(self):
        (folder := self.home / ".local/bin").mkdir(parents=True)
        (folder / "factory").symlink_to(Path(sys.executable).with_name("factory"))

    def install_plugin(self):
        """From a copy of the working tree, at an awkward path."""
        clone = self.shop.folder / "the factory's clone"
        for name in SOURCE:
            shutil.copytree(ASSETS / name, clone / name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ASSETS / name, clone)
        self.claude("plugin", "marketplace", "add", clone)
        self.claude("plugin", "install", "factory")
        return clone


@pytest.fixture
def owner(shop):
    with ScriptedModel(steps(say("Noted."))) as model:
        yield Owner(shop, model)
