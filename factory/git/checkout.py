"""A run's checkout: a working tree with a private `.git` folder that borrows the clone's objects.

Once it is created, its config and hooks are an agent's. So everything but `create` runs git inside the sandbox,
and believes what comes back only as far as the clone can verify it.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from factory.git import attachments, scripts
from factory.git import bundle as bundles
from factory.git.process import ISOLATED, Argv, Git, GitError, in_folder, isolated_environment
from factory.host.author import EMAIL, NAME

_CONFIG = f"""\
[core]
	repositoryformatversion = 0
	logAllRefUpdates = true
[user]
	name = {NAME}
	email = {EMAIL}
[gc]
	auto = 0
[maintenance]
	auto = false
"""
_PACK_HEADER = 12
_MAX_NESTING = 20
_STATE = re.compile(r"([0-9a-f]{40})\n([0-9a-f]{40})\n?(.*)", re.DOTALL)


class State(NamedTuple):
    head: str
    tree: str
    uncommitted: tuple[str, ...]


def create(path: Path, objects: Path, commit: str, base: str, base_name: str, branch: str | None) -> None:
    """Check `commit` out on `branch`, or detached. The checkout appears whole or not at all; one that exists stays."""
    if os.path.lexists(path / ".git"):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as scratch:
        draft = Path(scratch, "draft")
        _fill(draft, objects, commit, branch, {_base_ref(base_name, branch): base})
        draft.rename(path)


def _config(objects: Path) -> str:
    return _CONFIG + attachments.lfs_config(objects)


def _base_ref(name: str, branch: str | None) -> str:
    """Git cannot have the branches `factory` and `factory/t-0001`. It finds a remote's ref by the same short name."""
    return f"refs/remotes/{name}" if branch and branch.startswith(f"{name}/") else f"refs/heads/{name}"


def _fill(folder: Path, objects: Path, commit: str, branch: str | None, refs: dict[str, str]) -> None:
    files = {
        "config": _config(objects),
        "HEAD": f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n",
        "objects/info/alternates": f"{objects}\n",
    }
    for ref, target in (refs | ({f"refs/heads/{branch}": commit} if branch else {})).items():
        files[ref] = f"{target}\n"
    if (shallow := objects / "info" / "shallow").exists():
        files["shallow"] = shallow.read_text()
    (folder / ".git" / "refs").mkdir(parents=True)
    for name, text in files.items():
        (folder / ".git" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / ".git" / name).write_bytes(os.fsencode(text))
    git = Git(in_folder(folder), isolated_environment()).with_env(GIT_DIR=".git")
    git("read-tree", "--reset", "-u", commit)
    if (folder / ".gitmodules").is_file():
        for path, link in list(attachments.submodules(git, commit)):
            # Only those that came from the owner, and never through a symlink.
            theirs = (objects.parent / attachments.SUBMODULES / link).exists()
            if theirs and (folder / path).resolve() == folder.resolve() / path:
                _fill(folder / path, objects, link, None, {})


def disarm(path: Path) -> None:
    """Remove whatever would make the owner's own git run an agent's code here, in nested repositories too."""
    dot_git = path / ".git"
    if dot_git.is_symlink() or not dot_git.is_dir():
        raise GitError(f"{dot_git} is no longer a folder, so git is not safe to run there. Use the saved refs instead.")
    for folder, folders, files in os.walk(path):
        here, names = Path(folder), {*folders, *files}
        if ".git" in names and not _stays_within(here / ".git", path):
            (here / ".git").unlink()
        if here == dot_git or ("HEAD" in names and ({"objects", "refs"} <= names or "commondir" in names)):
            for name in ("config", "config.worktree", "hooks", "commondir"):
                _remove(here / name)
            (here / "config").write_text(_CONFIG)
            _drop_commands(here)


def _stays_within(dot_git: Path, checkout: Path) -> bool:
    if dot_git.is_symlink() or not (dot_git.is_dir() or dot_git.is_file()):
        return False
    if dot_git.is_dir():
        return True
    with dot_git.open("rb") as file:
        target = os.fsdecode(file.read(4096)).removeprefix("gitdir: ").rstrip("\r\n")
    return "\0" not in target and Path(os.path.realpath(dot_git.parent / target)).is_relative_to(checkout.resolve())


def _drop_commands(git_dir: Path) -> None:
    """A rebase in progress can hold commands that `git rebase --continue` would run."""
    rebase = git_dir / "rebase-merge"
    if rebase.is_symlink():
        rebase.unlink()
    elif rebase.is_dir():
        todo = rebase / "git-rebase-todo"
        steps = todo.read_bytes().splitlines(keepends=True) if todo.is_file() and not todo.is_symlink() else []
        for name in (todo.name, "strategy", "strategy_opts"):
            _remove(rebase / name)
        todo.write_bytes(b"".join(step for step in steps if step.split()[:1] not in ([b"exec"], [b"x"])))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


class Checkout:
    """A checkout in which no agent is running. `argv` wraps a command so that it runs there, in the sandbox."""

    def __init__(self, argv: Argv) -> None:
        def script(args: Sequence[str]) -> list[str]:
            settings = [f"{name}={value}" for name, value in ISOLATED.items()]
            return argv(["env", *settings, "sh", "-c", scripts.PRELUDE + scripts.BY_NAME[args[0]], *args])

        self._run = Git(script, isolated_environment())

    def bearings(self, base: str) -> bytes:
        """What `mend` needs to know, should `.git` be lost."""
        return self._run.run("bearings", base)[1]

    def mend(self, objects: Path, commit: str, branch: str | None, bearings: bytes) -> None:
        """Make git work again after the clone has moved, or `.git` was removed, made anew or spoilt.

        No file outside a `.git` is touched, and the commits that are still there stay reachable.
        """
        self._run("mend", str(objects), _config(objects), commit, branch or "", stdin=bearings)

    def refresh(self, commit: str, base: str, base_name: str, branch: str | None) -> None:
        """Make a used checkout ready for another run. Whatever work it holds stays."""
        self._run("refresh", commit, base, _base_ref(base_name, branch), branch or "")

    def state(self) -> State:
        if not (answer := _STATE.fullmatch(self._run("status"))):
            raise GitError("The checkout has no valid HEAD.")
        head, tree, status = answer.groups()
        return State(head, tree, tuple(entry[3:] for entry in status.split("\0") if entry))

    def exclude(self, paths: Iterable[str]) -> None:
        """Have git ignore these paths, so that files copied in are neither committed nor saved."""
        patterns = ["/" + re.sub(r"([\\*?\[ ])", r"\\\1", path.removeprefix("./")).replace("\n", "?") for path in paths]
        if patterns:
            self._run("exclude", *patterns)

    def export(self, bundle: Path, known: Iterable[str]) -> bool:
        """Write everything that the `known` commits lack to one bundle. False, and no file, if there is nothing."""
        known = set(known)
        self._index_everything(known)
        lines = os.fsdecode(self._run.run("snapshot")[1]).split("\n")[:-1]
        named = {name: target for target, _, name in (line.partition(" ") for line in lines)}
        refs = {name: target for name, target in named.items() if target not in known}
        if not refs:
            return False
        revisions = "".join(f"{target}\n" for target in refs.values()).encode()
        draft = bundle.with_name(f"{bundle.name}.draft")
        try:
            with draft.open("wb") as file, self._run.start("pack", *known, stdin=revisions) as (_, pack):
                opening = pack.read(_PACK_HEADER)
                file.write(bundles.header(refs) + opening)
                while chunk := pack.read(1 << 20):
                    file.write(chunk)
                    if file.tell() > bundles.MAX_BYTES:
                        raise GitError(f"The work is over {bundles.MAX_BYTES >> 20} MB. Remove or ignore large files.")
                file.flush()
                os.fsync(file.fileno())
            if has_objects := any(opening[-4:]):
                draft.replace(bundle)
            return has_objects
        finally:
            draft.unlink(missing_ok=True)

    def _index_everything(self, known: Iterable[str]) -> None:
        """Prepare a spare index in which no file can hide from `git add`."""
        entries = _hiding_places(self._run.run("list", *known)[1])
        for _ in range(_MAX_NESTING):
            if not entries:
                return
            entries = _hiding_places(self._run.run("uncover", stdin=entries)[1])
        raise GitError(f"The checkout has repositories nested more than {_MAX_NESTING} deep. Remove some.")


def _hiding_places(listing: bytes) -> bytes:
    """Index entries that make git look where it otherwise would not.

    Entering a file afresh clears `assume-unchanged` and `skip-worktree`. And git treats a nested repository as an
    ordinary folder once the index has an entry inside it, even one that `git add` then finds missing.
    """
    entries = []
    for record in listing.split(b"\0"):
        tag, rest = record[:1], record[2:]
        if tag == b"?" and rest.endswith(b"/"):
            entries.append(b"100644 e69de29bb2d1d6434b8b29ae775ad8c2e48c5391 0\t" + rest + b".factory-absent\0")
        elif tag.islower() or tag == b"S":
            entries.append(rest + b"\0")
    return b"".join(entries)
