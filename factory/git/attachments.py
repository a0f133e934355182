"""What a tree refers to but does not hold: submodules and LFS files.

Both are copied from the owner's local repository into the clone's `objects/`, where checkouts find them. No URL is ever
followed, so what the owner has not downloaded stays an empty folder or a pointer file.
"""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from factory.git.process import Git

SUBMODULES = "refs/factory/submodules/"
LFS_STORE = Path("info/lfs")

# Stands in for git-lfs. Content that the store lacks passes through as it is, so it is saved like any other file.
_LFS_FILTER = """\
store=$(dirname "$0") given=$(mktemp) || exit
trap 'rm -f "$given"' EXIT
cat >"$given"
if [ "$1" = smudge ]; then
    oid=$(head -c 1024 "$given" | sed -n 's/^oid sha256:\\([0-9a-f]\\{64\\}\\)$/\\1/p')
    if [ -f "$store/$oid" ]; then cat "$store/$oid"; else cat "$given"; fi
elif oid=$( (sha256sum || shasum -a 256) <"$given" 2>/dev/null | cut -c 1-64) && [ -f "$store/$oid" ]; then
    printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize %d\\n' "$oid" $(wc -c <"$given")
else
    cat "$given"
fi
"""


def submodules(git: Git, commit: str) -> Iterator[tuple[str, str]]:
    """The path and commit of each submodule."""
    for entry in git.records("ls-tree", "-rdz", commit):
        if entry.startswith(b"160000 "):
            header, _, path = os.fsdecode(entry).partition("\t")
            yield path, header.split()[2]


def copy_lfs_files(git: Git, commit: str, source: Path, objects: Path) -> None:
    """Copy what a commit's pointers name from `source`, a folder laid out as `.git/lfs/objects`."""
    store = objects / LFS_STORE
    store.mkdir(exist_ok=True)
    draft = store / "draft"
    for line in git("grep", "--no-color", "-hIoE", "^oid sha256:[0-9a-f]{64}$", commit, ok=(0, 1)).splitlines():
        oid = line[-64:]
        if not (store / oid).exists() and (file := source / oid[:2] / oid[2:4] / oid).is_file():
            shutil.copyfile(file, draft).replace(store / oid)
    draft.write_text(_LFS_FILTER)
    draft.replace(store / "filter")


def meant_for_lfs(git: Git, commit: str, paths: Sequence[str]) -> list[str]:
    """Those of the paths that the commit's attributes give to LFS."""
    if not paths or not git.succeeds("grep", "-qF", "filter=lfs", commit, "--", ":(glob)**/.gitattributes"):
        return []
    with tempfile.TemporaryDirectory() as folder:  # Before 2.40, git reads a tree's attributes only from an index.
        indexed = git.with_env(GIT_INDEX_FILE=f"{folder}/index")
        indexed("read-tree", commit)
        question = "".join(f"{path}\0" for path in paths).encode()
        filters = indexed("check-attr", "--cached", "-z", "--stdin", "filter", stdin=question).split("\0")[2::3]
    return [path for path, name in zip(paths, filters, strict=True) if name == "lfs"]


def lfs_config(objects: Path) -> str:
    """The section of a checkout's config that turns pointers into files and back, if the project has any."""
    script = objects / LFS_STORE / "filter"
    if not script.exists():
        return ""
    command = shlex.quote(str(script)).replace("%", "%%").replace("\\", "\\\\").replace('"', '\\"')
    return f'[filter "lfs"]\n\tsmudge = "sh {command} smudge"\n\tclean = "sh {command} clean"\n'
