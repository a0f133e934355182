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
ACT_ON_LINKS = {"rm", "rmdir", "unlink", "mv", "ln"}  # given a symlink, they change it and not its target


def written(command: Command) -> list[str]:
    program, args = command.program, command.args
    if program in CHANGE_OPERANDS:
        return Options.read(args, CHANGE_OPERANDS[program]).operands
    if program in OUTPUT_OPTIONS:
        outputs, others = OUTPUT_OPTIONS[program]
        options = Options.read(args, f"{outputs} {others}")
        return options.values(outputs) + ["."] * (options.has("-O --remote-name") and not options.has("--output-dir"))
    match program:
        case "cp" | "mv" | "ln" | "install" | "rsync":
            return _copied(command)
        case "chmod" | "chown" | "chgrp":
            has_dashed_mode = any(re.fullmatch("-[rwxX]+", arg) for arg in args)
            return Options.read(args).operands[not has_dashed_mode :]
        case "sed" | "perl" | "ruby":
            return _edited_in_place(command)
        case "dd":
            return [arg[3:] for arg in args if arg.startswith("of=")]
        case "find":
            files = [args[at + 1] for at, arg in enumerate(args[:-1]) if arg.startswith(("-fprint", "-fls"))]
            return files + (find_roots(command) if "-delete" in args else [])
    return _unpacked(command)


def _copied(command: Command) -> list[str]:
    valued = {"install": "-t -m -o -g", "rsync": "-e --exclude --include"}.get(command.program, "-t -S")
    options = Options.read(command.args, f"{valued} --target-directory")
    folder = options.values("-t --target-directory") if command.program != "rsync" else []
    if command.program == "mv" or (command.program == "install" and options.has("-d")):
        return options.operands + folder
    return folder or (options.operands[-1:] if len(options.operands) > 1 else ["."] * len(options.operands))


def _edited_in_place(command: Command) -> list[str]:
    scripts = "-e -f --expression --file" if command.program == "sed" else "-e -E"
    args = [re.sub(r"^(-[a-zA-Z0-9]*i)[._~].*", r"\1", arg) for arg in command.args if arg]  # drop backup suffixes
    options = Options.read(args, f"{scripts} -M -I", in_order=command.program != "sed")
    return options.operands[not options.has(scripts) :] if options.has("-i --in-place") else []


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
            return [] if options.has("-c -l -t --stdout") else options.operands
        case ("wget", *args):
            options = Options.read(args, "-O -P --output-document --directory-prefix")
            places = options.values("-O -P --output-document --directory-prefix")
            return places or ["."] * (bool(options.operands) and not options.has("--spider"))
        case ("patch", *args):
            options = Options.read(args, "-d -i -p -o")
            return [] if options.has("--dry-run") else options.values("-d -o") or options.operands[:1] or ["."]
    return []
