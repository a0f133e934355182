"""A backup is one tar file: the log, config.toml, and each clone as a git bundle.

Restoring one is prepared aside, reconciled with what git says has happened since, and only then swapped in.
"""

import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import psutil

from factory import config as settings
from factory.domain import facts, ids
from factory.domain.errors import BadInput, FactoryError, IntegrityError, Refused
from factory.domain.landing import LOG, TASK
from factory.domain.plan.upkeep import GRACE
from factory.domain.progress import Progress
from factory.domain.project import Base, Project
from factory.domain.task import Task
from factory.domain.work import About
from factory.git import checkout
from factory.git.clone import Clone, Commit
from factory.host import processes
from factory.host.home import Home
from factory.host.locks import held
from factory.runs import landing, recorder
from factory.runs.jobs import Report
from factory.runs.local import LocalWorld
from factory.store import Store
from factory.store.log import GENESIS
from factory.store.views import OPEN_TASKS

_MEMBER = re.compile(r"factory\.db|config\.toml|clones/[\w.-]+\.(bundle|shallow)", re.ASCII)
_ID = re.compile(r"\b[GTR]-[0-9]{1,12}\b")


def backup(home: Home, file: Path) -> int:
    """Returns the number of events in it. The log is copied first, so the clones have every commit that it names."""
    if not home.database.exists():
        raise BadInput(f"there is no factory in {home.root}; set FACTORY_HOME to the one to back up")
    if os.path.lexists(file) or not file.parent.is_dir():
        raise BadInput(f"{file} exists already, or its folder does not; name a new file")
    with _scratch(file.parent) as copy:
        with closing(Store.open(home.database)) as store, closing(sqlite3.connect(copy.database)) as target:
            store.connection.backup(target)
        events = _verify(copy.database, home.database)
        if home.config.exists():
            shutil.copyfile(home.config, copy.config)
        for path in home.clone("").parent.glob("*.git"):
            _bundle(Clone(path), copy.clone(path.stem))
        draft, names = copy.root / "draft", [str(path.relative_to(copy.root)) for path in sorted(copy.root.rglob("*"))]
        draft.touch(0o600)
        with draft.open("wb") as stream:
            with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as archive:
                for name in filter(_MEMBER.fullmatch, names):
                    archive.add(copy.root / name, name)
            stream.flush()
            os.fsync(stream.fileno())
        draft.rename(file)
    return events


def _bundle(clone: Clone, to: Path) -> None:
    to.parent.mkdir(exist_ok=True)
    if clone.refs("refs/"):
        clone.git("bundle", "create", "--quiet", str(to.with_suffix(".bundle")), "--all")
    with suppress(FileNotFoundError):
        shutil.copyfile(clone.path / "shallow", to.with_suffix(".shallow"))


@contextmanager
def _scratch(parent: Path) -> Iterator[Home]:
    with tempfile.TemporaryDirectory(dir=parent, prefix=".factory-") as folder:
        yield Home(Path(folder).absolute())


def _verify(database: Path, origin: Path) -> int:
    try:
        with closing(Store.open(database)) as store:
            sound, previous = store.value("pragma quick_check") == "ok", GENESIS
            for row in store.rows():
                sound, previous = sound and row.digest(previous) == row.hash, row.hash
            if sound:
                return store.head().seq
    except sqlite3.DatabaseError as error:
        if not error.sqlite_errorname.startswith("SQLITE_CORRUPT"):
            raise
    raise IntegrityError(f"the log in {origin} is damaged or has been edited; restore an earlier backup")


class Restoration(NamedTuple):
    events: int
    landed: list[str]
    """The tasks that had landed since the backup."""
    frozen: bool
    kept: Path
    """Holds what was replaced."""


def restore(home: Home, file: Path) -> Restoration:
    home.create()
    with held(home.lock("driver"), wait=False) as alone, _scratch(home.root) as copy:
        if home.is_up or not alone:
            raise Refused("the factory is running; stop it first, with `factory down` or Ctrl-C in `factory run`")
        _unpack(file, copy)
        events = _verify(copy.database, file)
        with held(home.lock("tick"), wait=True):
            kept = Path(tempfile.mkdtemp(dir=home.root, prefix=time.strftime("replaced-%Y%m%d-%H%M%S-")))
            _stop_runs(home)
            _restore_config(home, copy, kept)
            for bundle in copy.root.glob("clones/*.bundle"):
                _unbundle(bundle, Clone(home.clone(bundle.stem)))
            with closing(Store.open(copy.database)) as store:
                store.rebuild()  # Another version may have derived the backup's views.
                landed, frozen = _reconcile(store, LocalWorld(home), file.name)
                _set_strangers_aside(store, home, kept)
            _swap(home, copy, kept)
    return Restoration(events, landed, frozen, kept)


def _unpack(file: Path, copy: Home) -> None:
    try:
        with tarfile.open(file) as archive:
            for member in archive:
                if member.isfile() and _MEMBER.fullmatch(member.name) and (content := archive.extractfile(member)):
                    (path := copy.root / member.name).parent.mkdir(exist_ok=True)
                    path.touch(0o600)
                    with path.open("wb") as target:
                        shutil.copyfileobj(content, target)
    except (tarfile.TarError, EOFError, zlib.error):
        raise BadInput(f"{file} is not a whole backup; give a file that `factory backup` made") from None
    if not copy.database.exists():
        raise BadInput(f"{file} holds no log; give a file that `factory backup` made")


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
    present = clone.refs("refs/")
    offered = (line.split(" ", 1) for line in clone.git("bundle", "unbundle", str(bundle)).splitlines())
    missing = "".join(f"update {ref} {target}\n" for target, ref in offered if ref not in present)
    with clone.locked("refs") as git:
        git("update-ref", "--stdin", stdin=missing.encode())


def _reconcile(store: Store, world: LocalWorld, name: str) -> tuple[list[str], bool]:
    bases = {project: _base(world, project) for project in world.config.projects}
    gaps = {project: _landed_since(store, world, store.project(project), base) for project, base in bases.items()}
    commits = [commit for gap in gaps.values() for commit in reversed(gap)]
    landed = tuple(commit.commit for commit in commits)
    store.append(About(), facts.Restored(name, landed, _last_ids(world.home, commits)))
    for run in store.active_runs():
        last = world.progress(run.id) or Progress(0)
        recorder.record(
            store, run.id, Report("stopped", "the log was restored", usage=last.usage, session=last.session)
        )
    for project, base in bases.items():
        _close_landing(store, world, store.project(project))
        for commit in gaps[project]:
            task = next(iter(store.views.where(Task, "id = ?", commit.trailers[TASK])), None)
            if task and task.project == project and not task.end:
                store.append(task.about, facts.Merged(commit.commit))
        store.append(About(project), facts.BaseSeen(base))
    if frozen := bool(store.value(f"select 1 from tasks where {OPEN_TASKS}")):
        reason = "the log was restored without your later decisions; cancel or hold again whatever must not land"
        store.append(About(), facts.Frozen(reason))
    return [commit.trailers[TASK] for commit in commits], frozen


def _close_landing(store: Store, world: LocalWorld, project: Project) -> None:
    """One that the backup caught under way is recorded if it happened, and otherwise faces the gate again."""
    if not project.landing:
        return
    if (repository := world.repository(project.id)).has_landed(project.landing.new):
        landing.settle(store, repository, project.id)
    else:
        store.append(About(project.id), facts.LandingAbandoned())
        for id in project.landing.tasks:
            store.append(store.task(id).about, facts.Unboarded())


def _base(world: LocalWorld, project: str) -> Base:
    try:
        return world.repository(project).fetch()
    except FactoryError as error:
        fix = f"correct or remove the project in {world.home.config}, and restore again"
        raise FactoryError(
            f"the log is not restored, since what landed in {project} is unknown; {fix}. {error}"
        ) from None


def _landed_since(store: Store, world: LocalWorld, project: Project, base: Base) -> list[Commit]:
    """Newest first. With no base in the log to stop at, the anchors tell which commits came after the backup."""
    seen, head = project.base and project.base.commit, store.head().seq
    known = {row["merge"] for row in store.query("select json_extract(record, '$.merge') as merge from tasks")}
    newer = takewhile(lambda each: each.commit != seen, world.repository(project.id).clone.first_parents(base.commit))

    def is_later(commit: Commit) -> bool:
        anchor = re.match(r"[0-9]{1,18}", commit.trailers.get(LOG, ""))
        return bool(anchor and (seen or int(anchor[0]) >= head))

    return [commit for commit in newer if TASK in commit.trailers and commit.commit not in known and is_later(commit)]


def _last_ids(home: Home, commits: list[Commit]) -> tuple[str, ...]:
    """From every trace: trailers, refs, folders, and as much of the replaced log as can be read."""
    traces = [value for commit in commits for key, value in commit.trailers.items() if key.startswith("Factory-")]
    traces += [*home.workspaces, *(folder.name for folder in home.run("").glob("R-*"))]
    traces += [ref for path in home.clone("").parent.glob("*.git") for ref in Clone(path).refs("refs/factory/saved/")]
    for table in ("goals", "tasks", "runs"):
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{home.database.as_uri()}?mode=ro", uri=True)) as old:
            traces += [str(id) for (id,) in old.execute(f"select id from {table} order by number desc limit 1")]
    found = sorted(_ID.findall(" ".join(traces)), key=ids.number)
    return tuple({ids.kind_of(id): id for id in found}.values())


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
