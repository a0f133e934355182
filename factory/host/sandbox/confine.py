"""Runs a shell command that cannot touch one folder: the one that holds an agent CLI's login.

    confine.py FOLDER COMMAND

Landlock only grants, so everything beside the folder is granted. It also stops the command from inspecting a process
that is not so confined, which closes the CLI's /proc/PID/environ, mem and root. If any step fails, nothing runs.
See https://docs.kernel.org/userspace-api/landlock.html.
"""

import ctypes
import os
import signal
import struct
import sys
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 14
_RIGHTS_KNOWN = {1: 13, 2: 14}  # By Landlock's version, where it knows fewer than the 15 that are used.
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
# Claude Code's shell sources these before each command.
_SHELL_NEEDS = ("shell-snapshots", "session-env")


def _call(function: str, *arguments: int | bytes | None) -> int:
    words = (ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments)
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def confine(secret: Path) -> None:
    version = _call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    everything = (1 << _RIGHTS_KNOWN.get(version, 15)) - 1
    ruleset = _call("syscall", _CREATE_RULESET, struct.pack("Q", everything), 8, 0)

    def grant(path: Path, rights: int) -> None:
        if not path.is_symlink():
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            rule = struct.pack("=Qi", rights if path.is_dir() else rights & _FILE_RIGHTS, handle)
            _call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0)

    grant(Path("/"), _READ_DIR)
    for step in (secret, *secret.parents[:-1]):
        for sibling in step.parent.iterdir():
            if sibling != step:
                grant(sibling, everything)
    for name in _SHELL_NEEDS:
        for folder in (*secret.glob(name), *secret.glob(f"*/{name}")):
            grant(folder, _READ_FILE)
    _call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)


def main(secret: str, command: str) -> None:
    try:
        confine(Path(secret))
    except OSError as error:
        sys.exit(f"factory: Landlock could not protect the login ({error}). Use Linux 5.19 or later, or an API key.")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv("/bin/bash", ["bash", "-c", command])


if __name__ == "__main__":
    main(*sys.argv[1:])
