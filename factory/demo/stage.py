"""Setting up the demo in a folder of its own, where nothing of the user's can be reached by accident."""

import os
import sys
import tempfile
from pathlib import Path

from factory.config import edit
from factory.demo import sample
from factory.desk import Desk, projects
from factory.domain.config import ProjectConfig
from factory.git.process import Git, in_folder, isolated_environment
from factory.host.home import Home
from factory.runtimes.claude.program import bundled

_HARMLESS = ("TERM", "COLORTERM", "NO_COLOR", "COLUMNS", "LINES", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR")


def move_in() -> Home:
    """Replace this process's environment, which every run inherits, and return the demo's own home."""
    folder = Path(tempfile.mkdtemp(prefix="factory-demo-")).resolve()
    (user := folder / "user").mkdir()
    home = Home(folder / "factory")
    kept = {name: os.environ[name] for name in _HARMLESS if name in os.environ}
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])  # The sample needs a python3.
    os.environ.clear()
    os.environ.update(kept, PATH=path, HOME=str(user), FACTORY_HOME=str(home.root))
    return home


def use_model(url: str) -> None:
    """Not in config.toml: a later run in this home, with the user's real key, must not send it to a stale port."""
    os.environ.update(ANTHROPIC_BASE_URL=url, ANTHROPIC_API_KEY="not-a-real-key")


def repository(home: Home) -> Path:
    return home.root.with_name(sample.NAME)


def open_factory(home: Home, sandboxed: bool) -> Desk:
    """A factory with the sample as its one project."""
    _create_sample(home)
    edit.create(home)
    edit.set_value(home, "runtimes.claude.command", [str(bundled())])
    edit.set_value(home, "limits.max_load", 1000)  # On a busy machine its few agents would take turns.
    if not sandboxed:
        edit.set_value(home, "sandbox", "off")
    desk = Desk(home)
    projects.register(desk, sample.NAME, ProjectConfig(str(repository(home)), check=sample.CHECK))
    return desk


def git_log(home: Home) -> str:
    return _git(home)("log", "--graph", "--format=%h %s")


def _create_sample(home: Home) -> None:
    for name, text in sample.FILES.items():
        (path := repository(home) / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    git = _git(home)
    git("init", "--initial-branch=main")
    git("add", "--all")
    git("commit", "--message=Start")


def _git(home: Home) -> Git:
    return Git(in_folder(repository(home)), isolated_environment())
