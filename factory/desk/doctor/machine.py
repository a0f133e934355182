"""Git, the sandbox, the disk and the database."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from factory.desk.doctor.diagnosis import Caveat, Diagnosis, Patient, diagnose
from factory.domain.config import Config
from factory.domain.errors import FactoryError
from factory.host import resources, sandbox
from factory.host.home import Home
from factory.store import Store

OLDEST_GIT = (2, 38)
"""The first with `merge-tree --write-tree`."""
APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
UBUNTU_FIX = (
    "On Ubuntu 24.04, load its profile for bubblewrap: `sudo apt install apparmor-profiles && "
    "sudo install -m644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
)


def examine(patient: Patient) -> Iterator[Diagnosis]:
    yield diagnose("git", _git)
    yield diagnose("sandbox", _sandbox, patient.config)
    yield diagnose("disk", _disk, patient.home, patient.config)
    yield diagnose("database", _database, patient.home)


def _git() -> str:
    if not shutil.which("git"):
        raise FactoryError("git is not on PATH. Run `sudo apt install git`.")
    said = subprocess.run(["git", "--version"], capture_output=True, text=True).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < OLDEST_GIT:
        raise FactoryError(
            f"{said or 'This git'} is too old. Install {OLDEST_GIT[0]}.{OLDEST_GIT[1]} or later; "
            "on Ubuntu, `sudo add-apt-repository ppa:git-core/ppa && sudo apt install git`."
        )
    return said


def _sandbox(config: Config) -> str:
    if config.sandbox == "off":
        raise Caveat("It is off, so agents have all of your rights. `factory config unset sandbox` turns it on.")
    if config.launcher == "nomad":
        return "each worker has its own"
    try:
        sandbox.probe()
    except sandbox.SandboxError as error:
        if shutil.which("bwrap") and APPARMOR.exists() and APPARMOR.read_text().strip() == "1":
            raise FactoryError(f"{error}\n{UBUNTU_FIX}") from error
        raise
    return "bubblewrap starts one"


def _disk(home: Home, config: Config) -> str:
    free, wanted = resources.measure(home.root).free_disk >> 20, config.limits.min_free_disk_mb
    if free < wanted:
        raise FactoryError(f"{free:,} MB are free, and limits.min_free_disk_mb is {wanted:,}. Try `factory clean`.")
    return f"{free:,} MB free"


def _database(home: Home) -> str:
    if not home.database.exists():
        return "none yet"
    with closing(Store.open(home.database, read_only=True)) as store:
        return f"{store.head().seq:,} events; `factory audit` verifies them"
