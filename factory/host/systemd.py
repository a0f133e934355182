"""The user's systemd manager, and the names that a factory has in it."""

import hashlib
import os
import re
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from factory.domain.errors import FactoryError
from factory.host.home import Home

PERIOD = 30
"""Seconds between the ticks that nothing asked for."""
WAKE = "/bin/sh -c ': >wake'"
"""For a unit whose working directory is the home."""
_PATIENCE = 120


def has_manager() -> bool:
    runtime = os.environ.get("XDG_RUNTIME_DIR")
    return bool(runtime and Path(runtime, "systemd/private").is_socket())


def unit(home: Home, part: str) -> str:
    """Each home has names of its own."""
    return f"factory-{hashlib.sha256(os.fsencode(home.root)).hexdigest()[:8]}-{part}"


def environment_file(home: Home) -> Path:
    return home.root / "environment"


def environment_pattern(home: Home) -> str:
    """`EnvironmentFile` takes a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", str(environment_file(home)))


def systemctl(*arguments: str) -> str:
    return _call("systemctl", *arguments)


def show(name: str, property: str) -> str:
    return systemctl("show", "--value", f"--property={property}", name)


def limits_memory() -> bool:
    """Without the controller, `MemoryMax` is accepted and does nothing."""
    controllers = Path(f"/sys/fs/cgroup{show('init.scope', 'ControlGroup')}").with_name("cgroup.controllers")
    return controllers.exists() and "memory" in controllers.read_text().split()


def live_units(pattern: str) -> list[str]:
    listing = systemctl("list-units", "--plain", "--no-legend", "--state=active,activating,deactivating", pattern)
    return [line.split()[0] for line in listing.splitlines()]


def start_transient(
    home: Home, name: str, argv: Sequence[str], properties: Mapping[str, object], *options: str
) -> None:
    """The unit belongs to the manager, so it outlives its caller, and it is forgotten once it has ended."""
    settings = (f"--property={key}={value}" for key, value in {"WorkingDirectory": home.root, **properties}.items())
    arguments = (word.replace("$", "$$") for word in argv[1:])
    _call("systemd-run", "--quiet", "--collect", f"--unit={name}", *settings, *options, "--", argv[0], *arguments)


def set_alarm(home: Home, deadline: float) -> None:
    """Wake the tick at `deadline`. An earlier tick, the timer's or another alarm's, would set this one again."""
    now, prefix = time.time(), unit(home, "alarm-")
    if deadline > now + 2 * PERIOD:
        return
    due = int(1000 * deadline) + 1
    pending = [int(name.removeprefix(prefix).removesuffix(".timer")) for name in live_units(f"{prefix}*.timer")]
    if not any(1000 * now < other <= due for other in pending):
        timer = (f"--on-active={max(1, due - int(1000 * time.time()))}ms", "--timer-property=AccuracySec=10ms")
        properties = {"Description": "Factory deadline", "LogLevelMax": "notice"}
        start_transient(home, f"{prefix}{due}", ["/bin/sh", "-c", ": >wake"], properties, *timer)


def _call(program: str, *arguments: str) -> str:
    try:
        done = subprocess.run(
            [program, "--user", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PATIENCE,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FactoryError(f"{program} did not answer ({error}); see `systemctl --user status`") from error
    if done.returncode:
        raise FactoryError(f"{program} failed ({' '.join(done.stderr.split())}); see `journalctl --user -e`")
    return done.stdout.strip()
