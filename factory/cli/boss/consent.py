"""Which of the owner's own Claude Code's tool calls would decide something in the owner's name.

It keeps a well-meaning assistant from deciding for them. It is no boundary: that session has all of their rights.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from factory.guard.command import Command, is_known
from factory.guard.roles import load_role
from factory.guard.scope import Scope
from factory.guard.shell import Shell
from factory.guard.syntax import Budget
from factory.guard.writes import written
from factory.host.home import Home

HARMLESS = {
    *("status", "inbox", "agents", "watch", "why", "diff", "runs", "log", "limits", "digest", "scorecard", "cost"),
    *("audit", "doctor", "guard", "demo", "serve", "ask", "task add", "task list", "task show", "goal list"),
    *("goal show", "project list", "project try", "config get", "config show", "config path", "lesson list"),
    "schedule list",
}
"""Looking, and filing work. Any other command asks, so a new one does until it is listed."""
DECIDING_OPTIONS = ("--excuse", "--allow-host")
"""These make a decision of a harmless command."""
RUNNERS = re.compile(r"python[\d.]*|uvx?|pipx|sudo")


def answer(home: Home, event: Mapping[str, Any]) -> dict[str, str] | None:
    """It never allows a call: without a reason to ask, the user's own permissions decide."""
    cwd, given = Path(event["cwd"]), event["tool_input"]
    watcher = Watcher(home)
    if "file_path" in given:
        watcher.write(cwd / Path(given["file_path"]).expanduser())
    elif "command" in given:
        watcher.follow(given["command"], cwd)
    if not watcher.reasons:
        return None
    return {"permissionDecision": "ask", "permissionDecisionReason": watcher.reasons[0]}


@dataclass
class Watcher:
    """A `Judge` that denies nothing, and notes what to ask about."""

    home: Home
    reasons: list[str] = field(default_factory=list)
    has_path: bool = False
    """The script has run `factory config path`, so a file that it names by a substitution may be that one."""

    def follow(self, script: str, cwd: Path) -> None:
        scope = Scope(load_role("coder"), cwd, Path.home(), PurePath("/tmp"))
        variables = {"HOME": str(Path.home()), "FACTORY_HOME": str(self.home.root)}
        try:
            Shell(scope, self, Budget(), cwd, variables).run(script)
        except Exception:
            if re.search(r"\bfactory['\"]?\s", script):
                self.reasons.append("This command may decide something in the factory, and is too intricate to tell.")

    def command(self, command: Command) -> None:
        arguments = _factory_arguments(command)
        if arguments and _decides(arguments):
            name = arguments[0] if is_known(arguments[0]) else "..."
            self.reasons.append(f"`factory {name[:20]}` goes on the record as your own decision.")
        self.has_path |= list(arguments[:2]) == ["config", "path"]
        for word in written(command):
            self.write(self.home.config if self.has_path and not is_known(word) else command.path(word))

    def write(self, path: PurePath) -> None:
        real = Path(path).resolve() if is_known(str(path)) else path
        if real.parent == self.home.root or real in (self.home.root, self.home.config.resolve()):
            self.reasons.append("This changes the factory's own settings or records, which only you decide on.")


def _factory_arguments(command: Command) -> Sequence[str]:
    """Also through `python -m`, `uv run` or the plugin's own script."""
    reach = (
        command.argv if RUNNERS.fullmatch(command.program) or command.program in ("sh", "bash") else command.argv[:1]
    )
    place = next((index for index, word in enumerate(reach) if word.rpartition("/")[2] == "factory"), None)
    is_run = place is not None and (place < 2 or reach[place - 1] in ("-m", "run") or command.program == "sudo")
    return command.argv[place + 1 :] if place is not None and is_run else ()


def _decides(arguments: Sequence[str]) -> bool:
    if arguments[-1] in ("-h", "--help", "--version") and all(word.isalpha() for word in arguments[:-1]):
        return False
    if any(word.partition("=")[0] in DECIDING_OPTIONS for word in arguments):
        return True
    return not {arguments[0], " ".join(arguments[:2])} & HARMLESS
