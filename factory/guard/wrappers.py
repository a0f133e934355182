"""Programs that run other programs, and how to find the command in their arguments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from factory.guard.command import UNKNOWN, Command, Options, Script
from factory.guard.git import scripts_run_by_git
from factory.guard.roles import permissions
from factory.guard.scope import Scope
from factory.guard.syntax import Budget

Inner = Iterator[Command | Script]

SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"}
UV = "--with --from -p --python --project --directory --extra --group --package --env-file --with-requirements"
NPX = "-p --package -w"
TMUX = "-c -e -n -s -t -x -y"

# After these words and their own options, the rest is a command. The values are the options that take a value.
PREFIXES = {
    "builtin": "", "busybox": "", "command": "", "nohup": "", "setsid": "", "unbuffer": "", "chronic": "",
    "fakeroot": "", "unshare": "", "caffeinate": "", "cross-env": "", "exec": "-a", "nice": "-n --adjustment",
    "ionice": "-c -n --class --classdata", "stdbuf": "-i -o -e", "time": "-f -o --format --output",
    "timeout": "-k -s --kill-after --signal", "taskset": "", "chrt": "", "flock": "-w -E --timeout",
    "strace": "-e -o -p -s", "ltrace": "-e -o -p -s", "xvfb-run": "-n -s --server-args",
    "npx": NPX, "pnpx": NPX, "bunx": NPX, "npm exec": NPX, "npm x": NPX, "bun x": NPX, "pnpm dlx": NPX, "yarn dlx": NPX,
    "pnpm exec": "", "yarn exec": "", "mise exec": "", "mise x": "",
    "uv run": UV, "uvx": UV, "pipx run": "--spec", "poetry run": "",
    "pipenv run": "", "pdm run": "", "hatch run": "", "conda run": "-n -p --name --prefix", "bundle exec": "",
    "uv tool run": UV, "screen": "-S -c", "tmux new": TMUX, "tmux new-session": TMUX, "tmux new-window": TMUX,
}  # fmt: skip
TAKES_AN_OPERAND_FIRST = {"timeout", "taskset", "chrt", "flock"}
PROGRAM_MODULES = {"factory", "aider", "pip", "black", "ruff", "isort"}  # `python -m NAME` is the program NAME


def wrapped(command: Command, scope: Scope, budget: Budget) -> Inner:
    match command.program:
        case shell if shell in SHELLS:
            yield from _shell(command)
        case "env":
            yield from _env(command)
        case "xargs" | "parallel":
            yield from _xargs(command, budget)
        case "find":
            yield from _find(command)
        case "yarn" | "pnpm" | "bun":
            yield from _prefixed(command)
            yield from _installed_agent(command)
        case "git":
            yield from scripts_run_by_git(command)
        case python if re.fullmatch(r"python[\d.]*", python):
            yield from _python(command, scope)
        case _:
            yield from (Script(script, command) for script in _scripts(command))
            yield from _prefixed(command)


def _scripts(command: Command) -> list[str]:
    """Arguments that are shell text."""
    match command.program, *command.args:
        case ("eval", "--", *args) | ("eval", *args):
            return [" ".join(args)]
        case ("trap", "--", script, *_) | ("trap", script, _, *_):
            return [script]
        case ("watch", *args):
            return [" ".join(Options.read(args, "-n --interval", in_order=True).operands)]
        case ("alias", *args):
            return [arg.partition("=")[2] for arg in args]
        case ("script", *args) | ("flock", *args) if command.program == "script" or args[-2:-1] == ["-c"]:
            return Options.read(args, "-c --command").values("-c --command")
        case ("npx", *args) | ("npm", "exec", *args):
            return Options.read(args, "-c --call -p --package", in_order=True).values("-c --call")
        case ("source" | ".", "/dev/stdin", *_):
            return [command.stdin]
    return []


def _prefixed(command: Command) -> Inner:
    name, args = command.program, command.args
    while name not in PREFIXES:  # the program's own options may come before its subcommand
        if not any(prefix.startswith(f"{name} ") for prefix in PREFIXES):
            return
        word, *args = Options.read(args, "-C --directory --project", in_order=True).operands or [""]
        name = f"{name} {word}"
    options = Options.read(args, PREFIXES[name], in_order=True)
    argv = options.operands[1:] if name in TAKES_AN_OPERAND_FIRST else options.operands
    if command.program == "tmux" and len(argv) == 1:
        yield Script(argv[0], command)
    elif argv and not (name == "command" and options.has("-v -V")):
        argv[0] = re.sub(r"(?<=\w)(@|==)[^/]*$", "", argv[0])  # a package's version is not its name
        if PREFIXES[name] == NPX:  # nor is its scope
            argv[0] = argv[0].rpartition("/")[2]
        yield _with_assignments(command, argv)


def _installed_agent(command: Command) -> Inner:
    """`yarn NAME` runs a subcommand, a script or a package's program. Only an agent's name tells which."""
    match Options.read(command.args, "-C -F --cwd --dir --filter", in_order=True).operands:
        case ["workspace", _, "run", *argv] | ["workspace", _, *argv] | ["run", *argv] | [*argv]:
            if argv and argv[0] in permissions().bans["agents"].commands:
                yield replace(command, argv=argv)


def _with_assignments(command: Command, argv: Sequence[str]) -> Command:
    assignments = [arg.partition("=") for arg in takewhile(lambda arg: "=" in arg or arg == "-", argv)]
    env = {**command.env, **{name: value for name, _, value in assignments}}
    return replace(command, argv=argv[len(assignments) :], env=env)


def _shell(command: Command) -> Inner:
    args = [f"-{arg[1:]}" if arg in ("+o", "+O", "+e", "+x", "+u") else arg for arg in command.args]
    options = Options.read(args, "-o -O --rcfile --init-file", in_order=True)
    if options.has("-n"):  # only checks the syntax
        return
    if options.has("-c") and options.operands:
        yield Script(options.operands[0], command, options.operands[2:])
    elif options.has("-s") or options.operands[:1] in ([], ["-"], ["/dev/stdin"]):
        yield Script(command.stdin, replace(command, stdin=UNKNOWN), options.operands)


def _env(command: Command) -> Inner:
    options = Options.read(command.args, "-u -C -S -a --unset --chdir --split-string --argv0", in_order=True)
    command = command.within(options.last("-C --chdir"))
    if split := options.last("-S --split-string"):
        yield Script(f'env {split} "$@"', command, options.operands)
    else:
        yield _with_assignments(command, options.operands)


def _xargs(command: Command, budget: Budget) -> Inner:
    valued = "-a -d -E -I -j -L -n -P -s --arg-file --delimiter --jobs --max-args --max-procs --max-chars"
    options = Options.read(command.args, valued, in_order=True)
    argv, items = options.operands or ["echo"], command.stdin
    if ":::" in argv:
        argv, items = argv[: argv.index(":::")], "\n".join(argv[argv.index(":::") + 1 :])
    slot = options.last("-I --replace") or "{}"
    fills_in = options.has("-I -i --replace") or command.program == "parallel"
    for line in (items.splitlines() or [""]) if fills_in else [items]:
        budget.spend(len(line) * sum(arg.count(slot) for arg in argv))
        filled = [arg.replace(slot, line) for arg in argv] if fills_in else argv
        if command.program == "parallel":
            yield Script(" ".join(filled if filled != argv else [*argv, line]), replace(command, stdin=UNKNOWN))
        else:
            yield replace(command, argv=filled if fills_in else [*argv, *line.split()], stdin=UNKNOWN)


def find_roots(command: Command) -> list[str]:
    """A stand-in for the files that `find` finds, under each folder where it starts."""
    args = [arg for arg in command.args if arg not in ("-H", "-L", "-P")]
    return [f"{root}/{UNKNOWN}" for root in [*takewhile(lambda arg: arg[:1] not in "-(!", args)] or ["."]]


def _find(command: Command) -> Inner:
    rest, roots = iter(command.args), find_roots(command)
    for arg in rest:
        if arg in ("-exec", "-execdir", "-ok", "-okdir"):
            argv = list(takewhile(lambda word: word not in (";", "+"), rest))
            for found in roots:
                yield replace(command, argv=[word.replace("{}", found) for word in argv])


def _python(command: Command, scope: Scope) -> Inner:
    """A module that the project has is the project's, whatever its name."""
    if "-m" not in command.args[:3]:
        return
    module, *args = command.args[command.args.index("-m") + 1 :] or [""]
    name = module.partition(".")[0]
    if name in PROGRAM_MODULES:
        folders = (command.cwd, command.checkout / "src", command.path(command.env.get("PYTHONPATH", ".")))
        files = (scope.resolve(folder / file) for folder in folders for file in (name, f"{name}.py"))
        if not any(scope.in_checkout(file) and Path(scope.on_host(file)).exists() for file in files):
            yield replace(command, argv=[name, *args])
