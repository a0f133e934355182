"""The rules for each command that a script would run."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePath

from factory.guard.command import FOUND_PID, Command, Options, is_known
from factory.guard.git import check_git
from factory.guard.roles import CommandSet, permissions
from factory.guard.scope import Denied, Scope
from factory.guard.shell import Shell
from factory.guard.syntax import Budget
from factory.guard.writes import ACT_ON_LINKS, edited_folder, written

DEVICES = ("null", "zero", "full", "stdout", "stderr", "tty", "fd", "tcp", "udp")
STREAMS = (*(f"/dev/{name}" for name in DEVICES), "/proc/self/fd")


def check_script(scope: Scope, script: str, cwd: PurePath) -> None:
    budget = Budget()
    Shell(scope, Rules(scope, budget), budget, cwd).run(script)


@dataclass(frozen=True)
class Rules:
    scope: Scope
    budget: Budget

    def command(self, command: Command) -> None:
        if command.args in (["--help"], ["--version"]) or _kills_own_children(command):
            return
        if command.argv[0].startswith("/etc/init.d/"):
            command = replace(command, argv=["service", command.program, *command.args])
        if command.program.startswith("git-"):
            command = replace(command, argv=["git", command.program[4:], *command.args])
        self._check_bans(command)
        match command.program:
            case "git":
                check_git(self.scope, command)
            case "kill":
                _check_kill(command)
            case "gh" if _writes_through_api(command):
                raise Denied(permissions().bans["forge"].reason)
            case "apply_patch":
                self.write(command.cwd)
            case name if "*" in name or "?" in name:
                raise Denied(f"The guard cannot tell which program {name} is. Write its name out.")
        if self.scope.role.access == "read" and _matches(command, permissions().edits):
            self.write(command.path(edited_folder(command)))
        for word in written(command):
            if word not in ("", "-"):
                self.write(command.path(word), follow=command.program not in ACT_ON_LINKS or word.endswith("/"))

    def write(self, path: PurePath, *, follow: bool = True) -> None:
        self.budget.spend()
        if ".." in path.parts or not any(map(path.is_relative_to, STREAMS)):
            self.scope.check_write(path, follow=follow)

    def _check_bans(self, command: Command) -> None:
        for ban in permissions().bans.values():
            if _matches(command, ban) and not (ban.project_may_own and self._is_own(command)):
                raise Denied(f"`{command.program}`: {ban.reason}")

    def _is_own(self, command: Command) -> bool:
        return "/" in command.argv[0] and self.scope.in_checkout(self.scope.resolve(command.path(command.argv[0])))


def _matches(command: Command, listed: CommandSet) -> bool:
    def fits(pattern: str) -> bool:
        program, _, rest = pattern.partition(" ")
        if program not in (command.program, "*"):
            return False
        wanted, given = Options.read(rest.split()), Options.read(command.args, listed.valued)
        has_operands = given.operands[: len(wanted.operands)] == wanted.operands
        return has_operands and all(given.has(name) for name, _ in wanted.pairs)

    return any(map(fits, listed.commands)) and not any(map(fits, listed.unless))


def _check_kill(command: Command) -> None:
    match command.args:
        case ["-0" | "-l" | "-L", *_]:  # these only ask
            return
        case ["-s" | "-n" | "--signal", _, *targets]:
            pass
        case [first, *rest]:
            targets = rest if first.startswith("-") else [first, *rest]
        case _:
            return
    for target in targets:
        is_name = is_known(target) and target[:1].isalpha()
        if is_name or FOUND_PID in target or target == "-1":
            raise Denied(permissions().bans["kill"].reason)


def _kills_own_children(command: Command) -> bool:
    """`pkill -P PID` names no process: it is the usual way to end a job with what it started."""
    match command.program, *command.args:
        case ("pkill", *signal, "-P" | "--parent", parent) if re.fullmatch(r"(-[A-Z0-9]+)?", " ".join(signal)):
            return parent not in ("0", "1") and FOUND_PID not in parent
    return False


def _writes_through_api(command: Command) -> bool:
    options = Options.read(command.args, "-X -f -F -H -q --method --jq")
    method = options.last("-X --method") or ("POST" if options.has("-f -F --field --raw-field --input") else "GET")
    return options.operands[:1] == ["api"] and method.upper() != "GET"
