"""How bubblewrap is called, and what to tell the owner when it cannot start."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from factory.host.sandbox.spec import INSIDE, SandboxError

_OR_OFF = 'Where the machine is already isolated, set sandbox = "off" in config.toml.'
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def account() -> tuple[int, int]:
    """Root appears as an ordinary user: PostgreSQL refuses root, and tar expects powers that it lacks here."""
    return os.getuid() or 1000, os.getgid() or 1000


def isolation() -> list[str]:
    uid, gid = account()
    return [
        *("--unshare-all", "--unshare-user", "--uid", str(uid), "--gid", str(gid), "--hostname", "localhost"),
        *("--cap-drop", "ALL", "--die-with-parent", "--new-session", "--chdir", str(INSIDE["checkout"])),
    ]


def launcher(options: Iterable[str], file: Path) -> list[str]:
    """The start of a command line. Options go through a file, because every user can read a command line.

    The environment is emptied before bubblewrap starts, since the inside can read its /proc/1/environ.
    """
    program = shutil.which("bwrap")
    if program is None:
        raise SandboxError(f"The sandbox needs bubblewrap: run `sudo apt install bubblewrap`. {_OR_OFF}")
    file.write_bytes(b"".join(os.fsencode(option) + b"\0" for option in options))
    return ["/usr/bin/env", "-i", "/bin/sh", "-c", 'exec "$@" 9<"$0"', str(file), program, "--args", "9", "--"]


def try_out(argv: Sequence[str]) -> None:
    trial = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if trial.returncode:
        cause = " ".join(trial.stderr.split())
        raise SandboxError(f"The sandbox cannot start ({cause}). {_remedy(cause)} {_OR_OFF}")


def _remedy(cause: str) -> str:
    if not any(word in cause for word in ("namespace", "uid map", "not permitted", "Permission denied")):
        return "Mend the path or option that it names."
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        return (
            "AppArmor restricts user namespaces here: give bwrap a profile that allows `userns`, "
            "or run `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`."
        )
    return (
        "Allow user namespaces: on a host, run `sudo sysctl user.max_user_namespaces=15000`; start a container with "
        "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`."
    )
