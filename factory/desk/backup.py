"""A backup is one tar file: the log, config.toml, and each clone as a git bundle."""

import os
import re
import shutil
import sqlite3
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from factory.domain.errors import BadInput, IntegrityError
from factory.git.clone import BASE_NAME, Clone
from factory.host.home import Home
from factory.store import Store
from factory.store.format import is_damage
from factory.store.log import GENESIS

_MEMBER = re.compile(r"factory\.db|config\.toml|clones/[\w.-]+\.(bundle|shallow|base-name)", re.ASCII)


def backup(home: Home, file: Path) -> int:
    """Returns the number of events in it. The log is copied first, so the clones have every commit that it names."""
    if not home.database.exists():
        raise BadInput(f"there is no factory in {home.root}; set FACTORY_HOME to the one to back up")
    if os.path.lexists(file) or not file.parent.is_dir():
        raise BadInput(f"{file} exists already, or its folder does not; name a new file")
    with scratch(file.parent) as copy:
        with closing(Store.open(home.database)) as store, closing(sqlite3.connect(copy.database)) as target:
            store.connection.backup(target)
        events = verify(copy.database, home.database)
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
    for name in ("shallow", BASE_NAME):
        with suppress(FileNotFoundError):
            shutil.copyfile(clone.path / name, to.with_suffix(f".{name}"))


@contextmanager
def scratch(parent: Path) -> Iterator[Home]:
    with tempfile.TemporaryDirectory(dir=parent, prefix=".factory-") as folder:
        yield Home(Path(folder).absolute())


def verify(database: Path, origin: Path) -> int:
    try:
        with closing(Store.open(database)) as store:
            sound, previous = store.value("pragma quick_check") == "ok", GENESIS
            for row in store.rows():
                sound, previous = sound and row.digest(previous) == row.hash, row.hash
            if sound:
                return store.head().seq
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
    raise IntegrityError(f"the log in {origin} is damaged or has been edited; restore an earlier backup")


def unpack(file: Path, copy: Home) -> None:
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
