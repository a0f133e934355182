"""What a command prints, for the few whose output commonly becomes a path, a process id or another command."""

import posixpath
import re

from factory.guard.command import FOUND_PID, UNKNOWN, Command, Options, is_known
from factory.guard.words import unescape


def output(command: Command, tmp: str) -> str:
    match command.program, *command.args:
        case ("echo", *args):
            return _echo(args)
        case ("printf", template, *args) if not template.startswith("-"):
            return _printf(template, args)
        case ("cat",) | ("cat", "-") | ("tee", *_):
            return command.stdin
        case ("pwd", *_):
            return str(command.cwd)
        case ("which", name) | ("command", "-v", name) | ("type", "-p" | "-P", name):
            return f"/usr/bin/{name}"
        case ("realpath", path) | ("readlink", "-f", path):
            return str(command.path(path))
        case ("dirname", path) if is_known(path):
            return posixpath.dirname(path.rstrip("/")) or "."
        case ("mktemp", *args):
            options = Options.read(args, "-p --suffix")
            if options.operands and not options.has("-t -p --tmpdir"):
                return options.operands[0]
            return f"{options.last('-p --tmpdir') or tmp}/tmp.XXXXXX"
        case ("git", "rev-parse", "--show-toplevel" | "--git-dir" as what):
            return str(command.checkout / (".git" if what == "--git-dir" else ""))
    return FOUND_PID if _finds_processes(command) else UNKNOWN


def _echo(args: list[str]) -> str:
    if args and args[0] in ("-n", "-e", "-ne", "-en"):
        return unescape(" ".join(args[1:])) + ("" if "n" in args[0] else "\n")
    return " ".join(args) + "\n"


def _printf(template: str, args: list[str]) -> str:
    """The template repeats until the arguments are used up."""
    pieces = re.split(r"%[-\d.]*[a-z]", unescape(template))
    slots = len(pieces) - 1
    if not slots or len(template) * len(args) > 2**16:
        return UNKNOWN if slots else pieces[0]
    rows = [args[start : start + slots] for start in range(0, len(args) or 1, slots)]
    return "".join(piece + arg for row in rows for piece, arg in zip(pieces, row + [""] * len(pieces), strict=False))


def _finds_processes(command: Command) -> bool:
    """Asking for a known process, or for its children, is no search."""
    if command.program in ("pgrep", "pidof", "ps"):
        options = Options.read(command.args, "-o -O -u -U -C --format --sort" if command.program == "ps" else "")
        is_id = [word.isdigit() or word == UNKNOWN for word in options.operands]
        names_ids = command.program == "ps" and bool(is_id) and all(is_id)
        return not (names_ids or options.has("-P --parent -p --pid --ppid"))
    return any(FOUND_PID in word for word in (command.stdin, *command.args))
