"""What code can tell about a commit without running it."""

import re
from collections.abc import Iterator
from posixpath import basename
from typing import NamedTuple

from factory.domain.change import MAX_PATHS, Change
from factory.domain.packet import INSTRUCTION_FILES
from factory.git.attachments import meant_for_lfs
from factory.git.check_edits import check_edits
from factory.git.clone import DIFF, MAX_TEXT, Clone
from factory.git.process import decode
from factory.git.suite_edits import may_hold_tests, suite_edits

MAX_NOTES = 50

_LOCK_FILE = re.compile(r".*\.(lock|lockb|lockfile)|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.sum")
_MARKER = re.compile(r"(<{7}|>{7}) \S")
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)")
_ABSENT = "0" * 40
_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\n|\Z")  # An empty file is its own.
_MAX_POINTER = 1024


class _File(NamedTuple):
    old_path: str
    path: str
    old_blob: str
    blob: str


def describe(clone: Clone, base: str, commit: str, check: str | None) -> Change:
    fork = clone.fork(base, commit)
    files, lines = _compare(clone, fork, commit)
    paths = {path for file in files for path in (file.old_path, file.path)}
    # An instruction file may be a symlink, and then changes with its target.
    paths |= {name for name in INSTRUCTION_FILES if clone.blob_at(fork, name) != clone.blob_at(commit, name)}
    marked = {path for path, _, text in added_lines(clone, fork, commit) if _MARKER.match(text)}
    notes = [note for file in files for note in _suite_edits(clone, file)]
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES:] = [f"There are {len(notes) - MAX_NOTES} more edits to tests."]
    return Change(
        commit=commit,
        tree=clone.tree(commit),
        fork=fork,
        paths=tuple(sorted(paths)[:MAX_PATHS]),
        files=len(files),
        lines=lines,
        check=check,
        check_edits=check_edits(clone, fork, commit, check) if check and files else (),
        test_edits=tuple(notes),
        markers=tuple(sorted(marked)[:MAX_PATHS]),
        outside_lfs=tuple(_outside_lfs(clone, commit, files)[:MAX_PATHS]),
    )


def added_lines(clone: Clone, old: str, new: str) -> Iterator[tuple[str, int, str]]:
    """Each added line as (path, number, text), in files that look binary too."""
    path, number = "", None
    for line in clone.git.records(
        *DIFF, "--unified=0", "--patch", "--text", "--find-renames", old, new, "--", end=b"\n"
    ):
        if line.startswith(b"diff --git "):
            number = None
        elif hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number is None:
            if line.startswith(b"+++ "):
                path = _unquote(line[4:].removesuffix(b"\t")).removeprefix("b/")
        elif line.startswith(b"+"):
            yield path, number, decode(line[1:])
            number += 1


def _unquote(name: bytes) -> str:
    return decode(name[1:-1].decode("unicode_escape").encode("latin-1") if name.startswith(b'"') else name)


def _compare(clone: Clone, old: str, new: str) -> tuple[list[_File], int]:
    """The files that differ, and the number of lines added and removed outside lock files."""
    files, lines = [], 0
    records = map(decode, clone.git.records(*DIFF, "-z", "--raw", "--numstat", "--find-renames", old, new, "--"))
    for record in records:
        if record.startswith(":"):
            _, _, old_blob, blob, status = record.split()
            old_path = next(records)
            files.append(_File(old_path, next(records) if status.startswith("R") else old_path, old_blob, blob))
            continue
        added, removed, path = record.split("\t", 2)
        if not path:  # A rename, whose two names follow.
            _, path = next(records), next(records)
        if added != "-" and not _LOCK_FILE.fullmatch(basename(path)):
            lines += int(added) + int(removed)
    return files, lines


def _outside_lfs(clone: Clone, commit: str, files: list[_File]) -> list[str]:
    """No LFS store is ever written to, so new content for an LFS path is committed whole."""
    blobs = {file.path: file.blob for file in files if file.blob not in (_ABSENT, file.old_blob)}
    held = {path: clone.store.blob(blobs[path], _MAX_POINTER) for path in meant_for_lfs(clone.git, commit, [*blobs])}
    return [path for path, content in held.items() if content is None or not _POINTER.match(content)]


def _suite_edits(clone: Clone, file: _File) -> list[str]:
    added = file.old_blob == _ABSENT
    if not may_hold_tests(file.old_path) or (added and basename(file.path) != "conftest.py"):
        return []
    old, new = (b"" if blob == _ABSENT else clone.store.blob(blob, MAX_TEXT) for blob in (file.old_blob, file.blob))
    if old is None or new is None:
        return [f"{file.old_path} changed, and is too large to compare test by test."]
    return suite_edits(file.old_path, decode(old), None if file.blob == _ABSENT else file.path, decode(new))
