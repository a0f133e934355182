"""One of the owner's working trees: what is in the way there, and how to take back half a fast-forward."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from factory.git.process import Git, decode, in_folder

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "rebase-apply": "`git am`",
}
# During these HEAD is detached, and the branch is named in a file.
_DETACHED = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}
_MARKS = {"assume-unchanged": (b"h", b"s"), "skip-worktree": (b"S", b"s")}
"""What hides a file from `git status`, and the tags by which `git ls-files -v` shows it."""
_BLOCK = 4096
"""A write that is cut short ends on a multiple of this. An edit of the owner's hardly ever does."""


class Worktree(NamedTuple):
    folder: Path
    git_dir: Path
    branch: str | None
    git: Git

    @property
    def index_lock(self) -> Path:
        return self.git_dir / "index.lock"

    def busy_with(self, branch: str) -> str | None:
        """The operation in progress here that moving `branch` would spoil."""
        for name, operation in _DETACHED.items():
            with suppress(FileNotFoundError):
                if {branch, f"refs/heads/{branch}"} & set(decode((self.git_dir / name).read_bytes()).split()):
                    return operation
        unfinished = (operation for name, operation in _UNFINISHED.items() if (self.git_dir / name).exists())
        return next(unfinished, None) if self.branch == branch else None

    def own_files(self) -> "OwnFiles":
        options = ("--no-renames", "--untracked-files=all", "--ignored=matching", "--ignore-submodules=dirty")
        entries = self.git.records("status", "--porcelain", "-z", *options)
        return OwnFiles(self.folder, (decode(entry[3:]) for entry in entries), self._hidden_edits())

    def _hidden_edits(self) -> dict[str, str]:
        """The marked files that git would refuse to overwrite, each with its mark."""
        marked = self._marked()
        marked["skip-worktree"] -= self._left_out(marked)
        if not any(marked.values()):
            return {}
        with tempfile.TemporaryDirectory() as folder:
            git = self.git.with_env(GIT_INDEX_FILE=shutil.copy2(str(self.git_dir / "index"), folder))
            for mark, paths in marked.items():
                git("update-index", "--no-split-index", f"--no-{mark}", "-z", "--stdin", stdin=_listed(paths))
            edited = set(git.records("diff-files", "-z", "--name-only", "--ignore-submodules=dirty"))
        return {decode(path): mark for mark, paths in marked.items() for path in paths & edited}

    def _marked(self) -> dict[str, set[bytes]]:
        entries = [entry for entry in self.git.records("ls-files", "-vz") if not entry.startswith(b"H")]
        return {mark: {entry[2:] for entry in entries if entry.startswith(tags)} for mark, tags in _MARKS.items()}

    def _left_out(self, marked: Mapping[str, set[bytes]]) -> set[bytes]:
        """The files that a sparse checkout does without."""
        return {path for path in marked["skip-worktree"] if not os.path.lexists(self._at(path))}

    def take_back(self, old: str, new: str, *, torn: bool) -> None:
        """Undo what an interrupted fast-forward wrote. A file that holds anything else is the owner's, and stays.

        So does an empty or half-written one, unless the tree is `torn`: git is known to have stopped among the files.
        """
        marked = self._marked()
        left_out = self._left_out(marked)
        raw = self.git.records("diff-tree", "-r", "-z", "--no-renames", old, new)
        changes = {path: header[1:].split() for header, path in zip(raw, raw, strict=True)}
        staged = [set(self.git.records("diff-index", "-z", "--cached", "--name-only", tree)) for tree in (old, new)]
        entries = {}
        for path in sorted(changes.keys() - (staged[0] & staged[1])):
            old_mode, new_mode, old_blob, new_blob, _ = changes[path]
            if self._remove_if_written(os.fsdecode(path), new_mode, new_blob.decode(), torn) or path in staged[0]:
                entries[path] = b"%s %s\t%s\0" % (old_mode, old_blob, path)
        self.git("update-index", "-z", "--index-info", stdin=b"".join(entries.values()))
        restored = {path for path in entries if int(changes[path][0])}
        missing = [path for path in restored - left_out if not os.path.lexists(self._at(path))]
        self.git("checkout-index", "-uqz", "--stdin", stdin=_listed(missing))
        for mark, paths in marked.items():
            self.git("update-index", f"--{mark}", "-z", "--stdin", stdin=_listed(paths & restored))

    def _at(self, path: str | bytes) -> Path:
        return self.folder / os.fsdecode(path)

    def _remove_if_written(self, path: str, mode: bytes, blob: str, torn: bool) -> bool:
        """Remove a file that git wrote. Says whether the place is now free."""
        file = self._at(path)
        if not os.path.lexists(file) or file.parent.resolve() != self.folder.resolve() / PurePosixPath(path).parent:
            return True
        if file.is_symlink():
            ours = mode == b"120000" and self.git("cat-file", "blob", blob) == str(file.readlink())
        elif file.is_dir():
            return True
        else:
            ours = mode.startswith(b"100") and self._holds(blob, path, torn)
        if ours:
            file.unlink()
            with suppress(OSError):
                os.removedirs(file.parent)
        return ours

    def _holds(self, blob: str, path: str, or_first_blocks: bool) -> bool:
        same, size = True, 0
        with (
            self._at(path).open("rb") as file,
            self.git.start("cat-file", "--filters", f"--path={path}", blob) as (_, whole),
        ):
            while chunk := whole.read(1 << 20):
                same &= chunk.startswith(file.read(len(chunk)))
                size += len(chunk)
            return (
                same and not file.read(1) and (file.tell() == size or (or_first_blocks and file.tell() % _BLOCK == 0))
            )


def _listed(paths: Iterable[bytes]) -> bytes:
    return b"".join(path + b"\0" for path in paths)


class OwnFiles:
    """The uncommitted, untracked and ignored files of a working tree."""

    def __init__(self, folder: Path, entries: Iterable[str], marks: Mapping[str, str]) -> None:
        self._folder, self._entries, self._marks = folder, {*entries, *marks}, marks
        self._inside = {parent: entry for entry in self._entries for parent in _parents(entry)}

    def touched_by(self, paths: Iterable[str]) -> list[str]:
        """Named for the owner, with the command that reveals any that `git status` hides."""
        files = sorted({found for path in paths if (found := self._at(path))})
        return [
            f"{file} (hidden until `git update-index --no-{mark}`)" if (mark := self._marks.get(file)) else file
            for file in files
        ]

    def _at(self, path: str) -> str | None:
        if path in self._entries or f"{path}/" in self._entries:
            return path
        for parent in _parents(path):
            if parent in self._entries:
                return parent
            if f"{parent}/" in self._entries and os.path.lexists(self._folder / path):  # Git lists the folder alone.
                return path
        return self._inside.get(path)


def _parents(path: str) -> Iterator[str]:
    return map(str, PurePosixPath(path).parents[:-1])


def worktrees(repo: Path, git: Git) -> list[Worktree]:
    """All of a repository's working trees. A bare repository's own folder is not one."""
    own, common = map(Path, git("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir").split("\n"))
    folders = {common: common.parent}
    for pointer in common.glob("worktrees/*/gitdir"):
        folders[pointer.parent] = (pointer.parent / os.fsdecode(pointer.read_bytes()).rstrip("\n")).parent
    if repo.resolve() != own:
        folders[own] = repo
    found = []
    for git_dir, folder in folders.items():
        inside = git._replace(argv=in_folder(git_dir)).with_env(GIT_DIR=str(git_dir))
        if git_dir != common or inside("config", "--type=bool", "core.bare", ok=(0, 1)) != "true":
            branch = inside("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix("refs/heads/") or None
            there = inside._replace(argv=in_folder(folder)).with_env(GIT_WORK_TREE=str(folder))
            found.append(Worktree(folder, git_dir, branch, there))
    return found
