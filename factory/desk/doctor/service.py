"""The systemd units of a factory that is up."""

import getpass
from collections.abc import Iterator

from factory.desk.doctor.diagnosis import Caveat, Diagnosis, Patient, diagnose
from factory.desk.service import switch, units
from factory.domain.errors import FactoryError
from factory.host import systemd
from factory.host.home import Home


def examine(patient: Patient) -> Iterator[Diagnosis]:
    yield diagnose("units", _units, patient.home)
    if patient.home.is_up and systemd.has_manager():
        yield diagnose("lingering", _lingering)
        yield diagnose("run limits", _memory_controller)


def _units(home: Home) -> str:
    if not home.is_up:
        return f"not up; `factory {'up' if systemd.has_manager() else 'run --forever'}` keeps it running"
    if not systemd.has_manager():
        raise FactoryError("It is marked as up, but no systemd user manager answers. Log in, or run `factory down`.")
    if not systemd.environment_file(home).exists():
        raise FactoryError(f"{systemd.environment_file(home)} is gone, so no run can start. Run `factory up`.")
    installation = switch.installed(home)
    if not installation or installation.build != switch.this_build():
        raise FactoryError("They were written for another installation of Factory. Run `factory up`.")
    wanted = [systemd.unit(home, part) for part in (*units.TRIGGERS, *([units.WEB] if installation.port else []))]
    if down := [name for name in wanted if systemd.show(name, "ActiveState") != "active"]:
        raise FactoryError(f"Not active: {', '.join(down)}. See `journalctl --user -u {down[0]}`; run `factory up`.")
    if systemd.show(tick := systemd.unit(home, units.TICK), "Result") != "success":
        raise FactoryError(f"The last tick failed. `journalctl --user -u {tick}` says why.")
    return f"{', '.join(wanted)} are active"


def _lingering() -> str:
    if not switch.lingers():
        raise Caveat(f"The factory stops when you log out. Run `sudo loginctl enable-linger {getpass.getuser()}`.")
    return "the factory outlives your sessions, and starts at boot"


def _memory_controller() -> str:
    if not systemd.limits_memory():
        raise Caveat(
            "systemd cannot limit a run's memory here. It needs cgroup v2, and `Delegate=memory` in user@.service."
        )
    return "time and memory"
