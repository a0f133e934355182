"""What an agent's program needs of this machine in order to run in a sandbox."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from factory.runtimes.failure import RuntimeFailure

_PARTS = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")


def locate(command: Sequence[str]) -> Path | None:
    """The program of a command line, or None if its path is relative: then it is in the checkout."""
    if not command:
        raise RuntimeFailure("fault", "The runtime has no `command`. Set one in config.toml.")
    if "/" in command[0] and not command[0].startswith("/"):
        return None
    if found := shutil.which(command[0]):
        return Path(found).absolute()
    raise RuntimeFailure(
        "fault",
        f"{command[0]} is missing or not executable. Install it, or mend the runtime's `command` in config.toml.",
    )


def readable(command: Sequence[str]) -> tuple[Path, ...]:
    """The program's installation, and the files that its arguments name: never the folders around them."""
    program = locate(command)
    arguments = [word.partition("=")[2] if word.startswith("-") else word for word in command[1:]]
    files = [Path(word) for word in arguments if word.startswith("/") and os.path.isfile(word)]  # noqa: PTH113 (Path's raises on an overlong name)
    return tuple(dict.fromkeys([*(_installation(program) if program else ()), *files]))


def variables(names: Sequence[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _installation(program: Path) -> Iterator[Path]:
    real = program.resolve()
    yield program
    if "node_modules" in real.parts:
        yield Path(*real.parts[: real.parts.index("node_modules") + 1])
    if real.parent.parent.name == "versions":  # Cursor's is a script beside its own Node.js.
        yield real.parent
    # A virtual environment's interpreter is a link into yet another installation.
    for path in (program, real, *(python.resolve() for python in real.parent.glob("python3"))):
        if path.parent.name == "bin" and (prefix := path.parent.parent) != Path.home():
            yield from (prefix / part for part in _PARTS if (prefix / part).exists())
