"""Restoring a backup: it is prepared aside, reconciled, and only then swapped in."""

import shutil
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from factory import config as settings
from factory.desk import backup
from factory.desk.reconcile import reconcile
from factory.domain import ids
from factory.domain.errors import BadInput, FactoryError, Refused
from factory.domain.plan.upkeep import GRACE
from factory.domain.task import Task
from factory.git import checkout
from factory.git.clone import BASE_NAME, Clone
from factory.host import processes
from factory.host.home import Home
from factory.host.locks import held
from factory.runs.local import LocalWorld
from factory.store import Store


class Restoration(NamedTuple):
    events: int
    landed: list[str]
    """The tasks that had landed since the backup."""
    frozen: bool
    kept: Path
    """Holds what was replaced."""


def restore(home: Home, file: Path) -> Restoration:
    home.create()
    with held(home.lock("driver"), wait=False) as alone, backup.scratch(home.root) as copy:
        if home.is_up or not alone:
            raise Refused("the factory is running; stop it first, with `factory down` or Ctrl-C in `factory run`")
        backup.unpack(file, copy)
        events = backup.verify(copy.database, file)
        with held(home.lock("tick"), wait=True):
            kept = Path(tempfile.mkdtemp(dir=home.root, prefix=time.strftime("replaced-%Y%m%d-%H%M%S-")))
            _stop_runs(home)
            _restore_config(home, copy, kept)
            for bundle in copy.root.glob("clones/*.bundle"):
                _unbundle(bundle, Clone(home.clone(bundle.stem)))
            with closing(Store.open(copy.database)) as store:
                store.rebuild()  # Another version may have derived the backup's views.
                landed, frozen = reconcile(store, LocalWorld(home), file.name)
                _set_strangers_aside(store, home, kept)
            _swap(home, copy, kept)
    return Restoration(events, landed, frozen, kept)


def _stop_runs(home: Home) -> None:
    """They are found by their command line, since the log that knows them may be unreadable."""
    ours = ["-m", "factory.runs", str(home.root)]
    runs = []
    for each in psutil.process_iter(["cmdline"], ad_value=[]):
        with suppress(psutil.NoSuchProcess):
            runs += [processes.identify(each.pid)] if each.info["cmdline"][-4:-1] == ours else []
    for run in runs:
        processes.terminate(run)
    deadline = time.monotonic() + GRACE
    while any(map(processes.is_alive, runs)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for run in runs:
        processes.kill_tree(run)


def _restore_config(home: Home, copy: Home, kept: Path) -> None:
    """Settings that still work stay: they are newer, and the backup's might let more land."""
    if not copy.config.exists():
        return
    with suppress(BadInput):
        if settings.load(home).projects:
            copy.config.rename(kept / "config.from-backup.toml")
            return
    with suppress(FileNotFoundError):
        home.config.rename(kept / home.config.name)
    copy.config.rename(home.config)


def _unbundle(bundle: Path, clone: Clone) -> None:
    """A ref that the clone has is newer than the backup's, and stays."""
    with suppress(FileNotFoundError):
        if not clone.refs("refs/"):
            for place in (clone.path, clone.objects / "info"):
                shutil.copyfile(bundle.with_suffix(".shallow"), place / "shallow")
    with suppress(FileNotFoundError):
        shutil.copyfile(bundle.with_suffix(f".{BASE_NAME}"), clone.path / BASE_NAME)
    present = clone.refs("refs/")
    offered = (line.split(" ", 1) for line in clone.git("bundle", "unbundle", str(bundle)).splitlines())
    missing = "".join(f"update {ref} {target}\n" for target, ref in offered if ref not in present)
    with clone.locked("refs") as git:
        git("update-ref", "--stdin", stdin=missing.encode())


def _set_strangers_aside(store: Store, home: Home, kept: Path) -> None:
    """The checkouts of tasks that were filed after the backup. No cleaner could tell whose work they hold."""
    for holder in home.workspaces:
        if ids.kind_of(holder) == "task" and not store.views.get(Task, holder):
            with suppress(FactoryError):
                checkout.disarm(home.workspace(holder) / "checkout")
            home.workspace(holder).rename(kept / holder)


def _swap(home: Home, copy: Home, kept: Path) -> None:
    """There is a database at every instant, so no other command makes an empty one."""
    with suppress(FileNotFoundError):
        (kept / home.database.name).hardlink_to(home.database)
    for companion in home.root.glob(f"{home.database.name}-*"):
        companion.rename(kept / companion.name)
    copy.database.replace(home.database)
