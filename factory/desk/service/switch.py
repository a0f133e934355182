"""Up and down. Both are safe to repeat, and to interrupt."""

import getpass
import hashlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

import msgspec

from factory.desk import readiness
from factory.desk.desk import Desk
from factory.desk.service import environment, units
from factory.domain.errors import BadInput, FactoryError
from factory.domain.record import Record
from factory.domain.text import counted
from factory.host import atomic, systemd, token
from factory.host.home import Home
from factory.host.locks import held, is_held
from factory.store import format
from factory.tick import driver
from factory.tick.reap import reap

PORTS = range(token.PORT, token.PORT + 100)
Tell = Callable[[str], None]


class Installation(Record, frozen=True):
    """What the last `factory up` set going."""

    build: str
    port: int | None = None


def installed(home: Home) -> Installation | None:
    file = home.root / "installed.json"
    return msgspec.json.decode(file.read_bytes(), type=Installation) if file.exists() else None


def this_build() -> str:
    """The version, and a digest that also tells apart two installs of one version."""
    package = distribution("gated-factory")
    parts = f"{sys.executable} {format.VERSION} {package.read_text('RECORD')}"
    return f"{package.version}-{hashlib.sha256(parts.encode()).hexdigest()[:8]}"


def require_manager() -> None:
    if not systemd.has_manager():
        raise FactoryError(
            "this session has no systemd user manager; use `factory run --forever` instead. (After `su` or `sudo` on "
            f"a machine with systemd, run `sudo loginctl enable-linger {os.getuid()}` and "
            f"`export XDG_RUNTIME_DIR=/run/user/{os.getuid()}`.)"
        )


def up(desk: Desk, variables: Mapping[str, str], web: bool, port: int | None, tell: Tell) -> Installation:
    """Whatever can be refused is refused before a running factory is touched."""
    home = desk.home
    home.create()
    with environment.as_in_units(variables):
        readiness.require_launcher(desk.config)
    with held(home.lock("service"), wait=True):
        before = installed(home)
        now = Installation(this_build(), _choose_port(home, port, before) if web else None)
        texts = units.render(home, variables["PATH"], now.port)
        _release(home)
        if before and before.build != now.build:
            _upgrade(desk, before, tell)
        desk.adopt_config()
        readiness.retry_logins(desk)
        environment.save(home, variables)
        atomic.write(home.root / "installed.json", msgspec.json.encode(now))
        (home.root / "up").touch()
        try:
            units.install(home, texts)
        except FactoryError:
            _release(home)
            raise
    return now


def down(desk: Desk, now: bool, tell: Tell) -> None:
    home = desk.home
    if not home.root.exists():
        return
    if units.folder(home).exists() and not systemd.has_manager() and Path(f"/run/user/{os.getuid()}/systemd").exists():
        raise FactoryError(f"this session cannot reach systemd; run `export XDG_RUNTIME_DIR=/run/user/{os.getuid()}`")
    with held(home.lock("service"), wait=True):
        _release(home)
    if is_held(home.lock("driver")):
        tell("`factory run` is still at work, and keeps the runs. Ctrl-C there stops them.")
    elif now:
        driver.halt(desk.store, desk.world, "`factory down --now` stopped it")
    else:
        _drain(home, lambda: _unfinished(desk), tell)


def lingers() -> bool:
    """Whether the manager starts at boot and outlives the owner's last session."""
    return Path("/var/lib/systemd/linger", getpass.getuser()).exists()


def enable_lingering() -> bool:
    if not lingers():
        with suppress(OSError, subprocess.TimeoutExpired):
            command = ["loginctl", "--no-ask-password", "enable-linger"]
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    return lingers()


def _release(home: Home) -> None:
    if systemd.has_manager():
        units.remove(home)
    (home.root / "up").unlink(missing_ok=True)


def _unfinished(desk: Desk) -> int:
    with held(desk.home.lock("tick"), wait=True):
        reap(desk.store, desk.world)
    return len(desk.store.active_runs())


def _drain(home: Home, count: Callable[[], int], tell: Tell) -> None:
    """Stops waiting if the factory is put up again meanwhile."""
    told = 0
    while not home.is_up and (left := count()):
        if left != told:
            told = left
            tell(f"Waiting for {counted(left, 'run')} to finish. To stop them: Ctrl-C, `factory down --now`.")
        time.sleep(0.5)


def _upgrade(desk: Desk, before: Installation, tell: Tell) -> None:
    """The old build's runs still write the old format, so the store stays shut until they have ended.

    Opening it then migrates it, after putting a copy in the old format beside it.
    """
    home = desk.home
    tell(f"Upgrading from {before.build}.")
    _drain(home, lambda: len(systemd.live_units(systemd.unit(home, "R-*"))), tell)
    if home.database.exists():
        from factory.desk.backup import backup

        file = home.root / "before-upgrade.tar.gz"
        (draft := file.with_suffix(".new")).unlink(missing_ok=True)
        backup(home, draft)
        tell(f"Backed up to {draft.replace(file)}, for `factory restore`.")


def _choose_port(home: Home, wanted: int | None, before: Installation | None) -> int:
    last = before.port if before else None
    if last and wanted in (None, last) and systemd.live_units(systemd.unit(home, units.WEB)):
        return last
    for port in [wanted] if wanted else [*filter(None, [last]), *PORTS]:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise BadInput(f"port {wanted or PORTS[0]} is in use; choose another with --port, or pass --no-web")
