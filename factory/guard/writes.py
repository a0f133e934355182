"""Which files the common file programs change."""

import re

from factory.guard.command import Command, Options
from factory.guard.wrappers import find_roots

# Programs that change every operand, with their options that take a value.
CHANGE_OPERANDS = {
    "rm": "", "rmdir": "", "unlink": "", "tee": "", "sponge": "", "shred": "-n -s", "mkdir": "-m --mode",
    "mkfifo": "-m", "touch": "-d -r -t --date --reference", "truncate": "-s -r --size --reference",
}  # fmt: skip
# Programs that write where these options point, with their other options that take a value.
OUTPUT_OPTIONS = {
    "curl": ("-o --output --output-dir -D --dump-header -c --cookie-jar", "-X -H -d -u -w -A -F -b -e -m -T"),
    "sort": ("-o --output", "-k -t"),
    "tree": ("-o", "-I -L -P"),
}
# Programs that write at their last operand, with their options that take a value.
COPIERS = {
    **dict.fromkeys(("cp", "mv", "ln"), "-t -S --target-directory"),
    "install": "-t -m -o -g --target-directory",
    "rsync": "-e -f --exclude --include --filter",
}
ACT_ON_LINKS = {"rm", "rmdir", "unlink", "mv", "ln"}  # given a symlink, they change it and not its target


def written(command: Command) -> list[str]:
    program, args = command.program, command.args
    if program in CHANGE_OPERANDS:
        return Options.read(args, CHANGE_OPERANDS[program]).operands
    if program in OUTPUT_OPTIONS:
        outputs, others = OUTPUT_OPTIONS[program]
        options = Options.read(args, f"{outputs} {others}")
        saves_here = options.has("-O --remote-name") and not options.has("--output-dir")
        return options.values(outputs) + (["."] if saves_here else [])
    if program in COPIERS:
        return _copied(command)
    match program:
        case "chmod" | "chown" | "chgrp":
            operands = Options.read(args).operands
            mode_is_an_option = any(re.fullmatch("-[rwxX]+|--reference=.*", arg) for arg in args)
            return operands if mode_is_an_option else operands[1:]
        case "sed" | "perl" | "ruby":
            return _edited_in_place(command)
        case "dd":
            return [arg[3:] for arg in args if arg.startswith("of=")]
        case "find":
            files = [args[at + 1] for at, arg in enumerate(args[:-1]) if arg.startswith(("-fprint", "-fls"))]
            return files + (find_roots(command) if "-delete" in args else [])
    return _unpacked(command)


def edited_folder(command: Command) -> str:
    """Where an installer or a formatter makes its changes."""
    if folder := Options.read(command.args, "--target --prefix").last("--target --prefix"):
        return folder
    if command.program in ("pip", "pip3"):  # it installs into the environment that it is part of
        return command.argv[0].rpartition("/")[0] or command.env.get("VIRTUAL_ENV", ".")
    return "."


def _copied(command: Command) -> list[str]:
    options = Options.read(command.args, COPIERS[command.program])
    folder = options.values("-t --target-directory") if command.program != "rsync" else []
    if command.program == "mv" or (command.program == "install" and options.has("-d")):
        return options.operands + folder
    if not folder and len(options.operands) == 1:
        return ["."]
    return folder or options.operands[-1:]


def _edited_in_place(command: Command) -> list[str]:
    args = [re.sub(r"^(-[a-zA-Z0-9]*i)[._~].*", r"\1", arg) for arg in command.args if arg]  # drop backup suffixes
    if command.program == "sed":
        options = Options.read(args, scripts := "-e -f --expression --file")
    else:
        scripts = "-e -E"
        options = Options.read(args, f"{scripts} -M -m -I -r", in_order=True)
    if not options.has("-i --in-place"):
        return []
    return options.operands if options.has(scripts) else options.operands[1:]


def _unpacked(command: Command) -> list[str]:
    """Archivers, and others that write in the working folder unless told where."""
    match command.program, *command.args:
        case ("tar", first, *rest):
            options = Options.read([first if first.startswith("-") else f"-{first}", *rest], "-f -C --file --directory")
            if options.has("-x --extract") and not options.has("-O --to-stdout"):
                return options.values("-C --directory") or ["."]
            return options.values("-f --file") if options.has("-c -r -u --create") else []
        case ("unzip", *args):
            options = Options.read(args, "-d")
            return [] if options.has("-l -p -t -v -Z") else options.values("-d") or ["."]
        case ("gzip" | "gunzip" | "xz" | "bzip2", *args):
            options = Options.read(args)
            return [] if options.has("-c -l -t --stdout --list --test") else options.operands
        case ("wget", *args):
            options = Options.read(args, "-O -P --output-document --directory-prefix")
            places = options.values("-O -P --output-document --directory-prefix")
            return places or (["."] if options.operands and not options.has("--spider") else [])
        case ("patch", *args):
            options = Options.read(args, "-d -i -p -o")
            return [] if options.has("--dry-run") else options.values("-d -o") or options.operands[:1] or ["."]
    return []
