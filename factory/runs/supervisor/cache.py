"""Finished set-ups, made on base commits only and shared by a project's checkouts.

Lock files say which dependencies a set-up installs, but not whether it also builds or installs the project's own
code. Access times do: they show which files it read. Its products serve only a commit that changes none of those.
A test for a file's existence leaves no trace, so any name in the command or in those files counts as tested.
"""

import hashlib
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple

import msgspec

from factory.domain.record import Record
from factory.domain.spans import WEEK
from factory.git.process import Git, in_folder, isolated_environment
from factory.host.locks import held
from factory.runs.supervisor import files
from factory.runs.supervisor.ending import POLL, Stop

MAX_ENTRIES = 3
MAX_AGE = WEEK
"""Seconds. Toolchains and unpinned dependencies move on."""

MANIFEST = re.compile(
    r"(?:^|/)(?:"
    r"[^/]*\.(?:lock|lockb|lockfile|gemspec|csproj|cabal)|[^/]*-lock\.(?:json|yaml)|pylock[^/]*\.toml"
    r"|[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in)|requirements/[^/]+"
    r"|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|uv\.toml|environment\.ya?ml"
    r"|package\.json|npm-shrinkwrap\.json|pnpm-workspace\.yaml|deno\.jsonc?|\.npmrc|\.yarnrc(?:\.yml)?"
    r"|go\.(?:mod|sum|work)|Cargo\.toml|rust-toolchain(?:\.toml)?|Gemfile|composer\.json|mix\.exs|pubspec\.yaml"
    r"|pom\.xml|[^/]*\.gradle(?:\.kts)?|libs\.versions\.toml|Package\.(?:swift|resolved)"
    r"|\.gitmodules|\.tool-versions|\.python-version|\.nvmrc"
    r")$"
)
_DOWNLOADS = (".cache", ".npm", ".cargo", "go", ".m2", ".gradle")
"""Where package managers keep what they fetch, in the home."""
_RECORD = "entry.json"
_GIT_HEAD = ".git/HEAD"
_WORD = re.compile(r"\w+(?:[.-]\w+)*")
_FOLDER_MODE = "040000"


class Difference(NamedTuple):
    path: str
    edited: bool
    """Only a file's content changed. Otherwise it came, went, or changed its mode or target, which `test` can see."""


def words(text: str) -> frozenset[str]:
    """Whatever could be the name of a file."""
    return frozenset(_WORD.findall(text))


class Entry(Record, frozen=True):
    commit: str
    made: float
    products: tuple[str, ...]
    """What the set-up added to the checkout."""
    inputs: frozenset[str] | None
    """The files that it read and the folders that it listed; None if that is not known."""
    folders: frozenset[str]
    """Every folder of the commit."""
    named: frozenset[str]
    """The words of the command and of the files that it read."""

    def survives(self, changes: Iterable[Difference]) -> bool:
        """Whether the set-up would make the same products after these changes."""
        if self.inputs is None:
            return False
        products = set(map(PurePath, self.products))
        above_products = {parent for product in products for parent in product.parents}
        for name, edited in changes:
            path = PurePath(name)
            collides = path in above_products or not products.isdisjoint((path, *path.parents))
            folder = next((str(parent) for parent in path.parents if str(parent) in self.folders), ".")
            noticed = not edited and (folder in self.inputs or words(path.name) <= self.named)
            if name in self.inputs or noticed or collides:
                return False
        return True


class History:
    """Commits, read through a new checkout: its config is still the factory's own."""

    def __init__(self, checkout: Path) -> None:
        self._git = Git(in_folder(checkout), isolated_environment())

    def files(self, commit: str) -> Iterator[tuple[str, str]]:
        """Each path, and its mode and hash."""
        for record in self._git.records("ls-tree", "-rz", commit):
            blob, _, path = os.fsdecode(record).partition("\t")
            yield path, blob

    def key(self, command: str, commit: str) -> str:
        manifests = [(path, blob) for path, blob in self.files(commit) if MANIFEST.search(path)]
        return hashlib.sha256(ascii((command, manifests)).encode()).hexdigest()[:24]

    def has(self, commit: str) -> bool:
        return self._git.succeeds("cat-file", "-e", commit)

    def changes(self, old: str, new: str) -> Iterator[Difference]:
        """The files that differ, and the folders that came or went."""
        records = map(os.fsdecode, self._git.records("diff-tree", "-r", "-t", "-z", "--no-renames", old, new))
        for header, path in list(zip(records, records, strict=True)):
            before, after, *_ = header.removeprefix(":").split()
            if not before == after == _FOLDER_MODE:
                yield Difference(path, edited=before == after and before in ("100644", "100755"))

    def texts(self, commit: str, paths: Collection[str]) -> Iterator[str]:
        """The content of those of these paths that are text files or links."""
        blobs = [blob.split()[2] for path, blob in self.files(commit) if path in paths and " blob " in blob]
        with self._git.start("cat-file", "--batch", stdin="\n".join(blobs).encode()) as (_, output):
            while header := output.readline():
                if b"\0" not in (content := output.read(int(header.split()[2]) + 1)):
                    yield content.decode(errors="replace")


class Reads:
    """Which of a new checkout's files and folders are read from now on."""

    def __init__(self, checkout: Path, tracked: Sequence[str]) -> None:
        self._checkout = checkout
        self.folders = frozenset(str(folder) for name in tracked for folder in PurePath(name).parents)
        self._names = {*tracked, *self.folders, ".", _GIT_HEAD}
        self._observable = self._copying_shows()
        for name in self._names:
            _forget_reads(checkout / name)

    def inputs(self) -> frozenset[str] | None:
        """A set-up that ran git may have read anything, and may have left products inside `.git`."""
        read = frozenset(name for name in self._names if _was_read(self._checkout / name))
        return read if self._observable and _GIT_HEAD not in read else None

    def _copying_shows(self) -> bool:
        """It does not under `noatime`, nor where a copy shares blocks and reads none."""
        probe = self._checkout / _GIT_HEAD
        _forget_reads(probe)
        files.copy([probe], to=self._checkout.parent / "probe")
        return _was_read(probe)


def _forget_reads(path: Path) -> None:
    os.utime(path, ns=(0, path.lstat().st_mtime_ns), follow_symlinks=False)


def _was_read(path: Path) -> bool:
    try:
        status = path.lstat()
    except OSError:
        return True
    return status.st_atime_ns != 0 or (status.st_nlink > 1 and not path.is_dir())


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.staging = folder / "staging"
        """The workspace in which a base is set up."""

    @contextmanager
    def locked(self, stop: Stop) -> Iterator[None]:
        """Jobs that miss together wait for one set-up, and no entry goes while it is being copied."""
        while True:
            with held(self._folder / "lock", wait=False) as got:
                if got:
                    yield
                    return
            stop.check()
            time.sleep(POLL)

    def find(self, key: str) -> Entry | None:
        try:
            entry = msgspec.json.decode((self._folder / key / _RECORD).read_bytes(), type=Entry)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return entry if time.time() - entry.made < MAX_AGE else None

    def store(self, key: str, entry: Entry) -> None:
        """Take the products and the home out of the staging workspace. The record goes first and comes last."""
        folder = self._folder / key
        self._evict(folder)
        (folder / "checkout").mkdir(parents=True)
        for name in entry.products:
            if (product := files.within(self.staging / "checkout", name)) and os.path.lexists(product):
                (folder / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
                product.rename(folder / "checkout" / name)
        (self.staging / "home").rename(folder / "home")
        (folder / _RECORD).write_bytes(msgspec.json.encode(entry))
        entries = [path for path in self._folder.iterdir() if path.is_dir() and path != self.staging]
        for old in sorted(entries, key=lambda path: path.stat().st_mtime_ns)[:-MAX_ENTRIES]:
            self._evict(old)

    def restore(self, key: str, workspace: Path) -> None:
        os.utime(self._folder / key)
        for name in ("checkout", "home"):
            files.copy(list((self._folder / key / name).iterdir()), to=workspace / name)

    def lend_downloads(self, key: str, workspace: Path) -> None:
        """For a set-up that must run again. It gets no products: a stale build can keep a deleted module alive."""
        home = self._folder / key / "home"
        files.copy([home / name for name in _DOWNLOADS if os.path.lexists(home / name)], to=workspace / "home")

    def _evict(self, folder: Path) -> None:
        (folder / _RECORD).unlink(missing_ok=True)
        files.remove(folder)
