"""A base branch in a repository on this machine. The repository is the owner's: it is only ever fast-forwarded."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from factory.domain.errors import BadInput
from factory.forges import branch
from factory.forges.base import BaseMoved, Obstructed, Tip
from factory.forges.worktree import Worktree, worktrees
from factory.git.clone import BASE_NAME, FETCH_OPTIONS, Clone
from factory.git.process import Git, GitError, decode, in_folder, owner_environment


def find_repository(folder: Path) -> Path:
    """The top level of the repository that holds `folder`."""
    git = Git(in_folder(folder), owner_environment())
    try:
        bare = git("rev-parse", "--is-bare-repository") == "true"
        return Path(git("rev-parse", "--absolute-git-dir" if bare else "--show-toplevel"))
    except GitError as error:
        if not folder.is_dir() or "not a git repository" in str(error):
            raise BadInput(f"{folder} is not in a git repository. Go to one, or make one with `git init`.") from None
        raise BadInput(f"Cannot use the repository at {folder}: {error}") from None


class LocalForge:
    def __init__(self, repo: Path, base: str | None, clone: Clone) -> None:
        self._repo, self._base, self._clone = repo, base, clone
        # The owner's configuration applies, for their filters and line endings. The ceiling keeps git from taking a
        # folder above for a repository that is gone.
        self._git = Git(in_folder(repo), owner_environment()).with_env(
            GIT_CEILING_DIRECTORIES=str(repo.resolve().parent), GIT_REFLOG_ACTION="factory"
        )
        self._journal = clone.path / "landing"
        """Exists while git is changing the owner's repository, and says what to: `BRANCH OLD NEW`."""

    def fetch(self) -> Tip:
        name, commit = self._look()
        if commit is None and self._git("rev-parse", "--show-object-format") != "sha1":
            raise BadInput(branch.NOT_SHA1)
        return branch.mirror(self._clone, str(self._repo), name, commit)

    def has_landed(self, commit: str) -> bool:
        with self._turn():
            return self._clone.contains(commit, self.fetch().commit)

    def obstacles(self, changes: Mapping[str, Sequence[str]]) -> dict[str, str]:
        with self._turn() as git:
            try:
                tree = self._worktree_on(self._look()[0], git)
            except Obstructed as reason:
                return dict.fromkeys(changes, str(reason))
            return _in_the_way(tree, changes) if tree else {}

    def land(self, old: str, new: str) -> None:
        branch.require_descendant(self._clone, old, new)
        with self._turn() as git:
            name = self._look()[0]
            tree = self._worktree_on(name, git)
            self._send(new, git)
            reasons = _in_the_way(tree, {new: self._clone.changed(old, new)}) if tree else {}
            expected = self._expect(old)
            if reasons:
                raise Obstructed(reasons[new])
            try:
                self._write_journal(f"{name} {old} {new}")
                if tree:
                    _fast_forward(tree, name, new)
                else:
                    git("update-ref", "-m", "factory: Fast-forward", f"refs/heads/{name}", new, expected or "")
            except GitError as error:
                if error.gave_up:
                    if tree and not _refused(tree, error) and self.fetch().commit == old:
                        tree.take_back(old, new, torn=True)
                    self._journal.unlink()
                else:
                    self._recover(git)
                if not self._clone.contains(new, self.fetch().commit):
                    self._expect(old)
                    raise Obstructed(f"Cannot move {name} in {self._repo}: {error}") from None
            self._journal.unlink(missing_ok=True)

    def _look(self) -> tuple[str, str | None]:
        """The base's name, and its commit if it has one yet."""
        layout = "--format=%(refname) %(objectname) %(symref)"
        try:
            listing = self._git("for-each-ref", layout, "refs/heads", "refs/remotes/origin/HEAD")
        except GitError as error:
            raise GitError(f"Cannot read {self._repo}. Restore it, or correct `repo` in config.toml. {error}") from None
        branches, origins = {}, None
        for ref, commit, target in (line.split(" ") for line in listing.split("\n") if line):
            if ref.startswith("refs/heads/"):
                branches[ref.removeprefix("refs/heads/")] = commit
            else:
                origins = target.removeprefix("refs/remotes/origin/")
        name = branch.require(branches, self._base or self._first_seen(branches, origins))
        return name, branches.get(name)

    def _first_seen(self, branches: Mapping[str, str], origins: str | None) -> str | None:
        """What passed for the base when the factory first looked, so that it does not follow the owner about."""
        note = self._clone.path / BASE_NAME
        if note.exists() and (noted := decode(note.read_bytes())) in branches:
            return noted
        current = self._git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).removeprefix("refs/heads/") or None
        # Nobody works in a bare repository, so its HEAD does name its default.
        default = current if current in branches and not (self._repo / ".git").exists() else None
        name = origins or default or branch.conventional(branches) or current
        note.write_bytes((name or "").encode())
        return name

    def _expect(self, old: str) -> str | None:
        """The branch's commit, or None if it is yet to be born, provided that this is what `old` stands for."""
        name, commit = self._look()
        if (commit or self._clone.empty_root()) != old:
            raise BaseMoved(f"{name} moved before the landing.")
        return commit

    def _worktree_on(self, name: str, git: Git) -> Worktree | None:
        """Where the branch is checked out, if anywhere. Obstructed if it cannot be moved now."""
        trees = worktrees(self._repo, git)
        for tree in trees:
            if operation := tree.busy_with(name):
                raise Obstructed(f"A {operation} is in progress on {name} in {tree.folder}. Finish or abort it.")
        match [tree for tree in trees if tree.branch == name]:
            case []:
                return None
            case [tree] if not (tree.folder / ".git").exists():
                raise Obstructed(f"{name} is checked out in {tree.folder}, which is gone. Run `git worktree prune`.")
            case [tree] if (lock := tree.index_lock).exists():
                raise Obstructed(f"Git is at work in {tree.folder}. Let it finish or, if it crashed, remove {lock}.")
            case [tree]:
                return tree
        raise Obstructed(f"{name} is checked out in several worktrees. Switch all but one to another branch.")

    def _send(self, commit: str, git: Git) -> None:
        """Copy a commit's objects to the owner's repository, without touching any ref."""
        local = git.with_env(GIT_ALLOW_PROTOCOL="file", GIT_CONFIG_PARAMETERS="'protocol.version=2'")
        try:
            local("fetch", *FETCH_OPTIONS, "--no-write-commit-graph", "--", str(self._clone.path), commit)
        except GitError as error:
            raise Obstructed(f"Cannot write to {self._repo}; check its permissions and free space. {error}") from None

    @contextmanager
    def _turn(self) -> Iterator[Git]:
        """Wait for any git that a killed factory left running, and tidy up after one that was itself killed."""
        with self._clone.locked("land") as locked:
            git = self._git._replace(holding=locked.holding)
            self._recover(git)
            yield git

    def _write_journal(self, text: str) -> None:
        with self._journal.open("wb", buffering=0) as file:
            file.write(text.encode())
            os.fsync(file.fileno())

    def _recover(self, git: Git) -> None:
        """Tidy up after a landing that was killed, as soon as no git of the owner's can be at work."""
        if not self._journal.exists():
            return
        if len(entry := decode(self._journal.read_bytes()).split(" ")) == 3:
            name, old, new = entry
            trees = [tree for tree in worktrees(self._repo, git) if tree.branch == name and tree.folder.exists()]
            locks = self._locks(name, trees)
            if locks and self._may_be_the_owners(locks, trees):
                return
            for lock in locks:
                lock.unlink(missing_ok=True)
            if self.fetch().commit == old:
                for tree in trees:
                    tree.take_back(old, new, torn=tree.index_lock in locks)
        self._journal.unlink()

    def _locks(self, name: str, trees: Sequence[Worktree]) -> list[Path]:
        """The lock files that are there, of those that a landing takes."""
        common = Path(self._git("rev-parse", "--path-format=absolute", "--git-common-dir"))
        locks = [common / f"refs/heads/{name}.lock", common / "HEAD.lock"]
        locks += [tree.git_dir / f"{file}.lock" for tree in trees for file in ("index", "HEAD", "ORIG_HEAD")]
        return [lock for lock in locks if lock.exists()]

    def _may_be_the_owners(self, locks: Sequence[Path], trees: Sequence[Worktree]) -> bool:
        older = any(lock.stat().st_mtime_ns < self._journal.stat().st_mtime_ns for lock in locks)
        return older or _git_runs_in([self._repo, *(tree.folder for tree in trees)])


def _refused(tree: Worktree, error: GitError) -> bool:
    """Whether git gave up before it wrote anything, because a file or a git of the owner's was in the way."""
    return bool(re.search(r"would (be overwritten|be removed|lose untracked)", str(error))) or tree.index_lock.exists()


def _fast_forward(tree: Worktree, name: str, commit: str) -> None:
    # The owner's `mergeOptions` could turn this into a squash, or a merge commit that nobody checked.
    unset = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"branch.{name}.mergeOptions", "GIT_CONFIG_VALUE_0": ""}
    options = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures", "--no-stat")
    tree.git.with_env(**unset)("merge", "--quiet", *options, commit)


def _in_the_way(tree: Worktree, changes: Mapping[str, Sequence[str]]) -> dict[str, str]:
    own, reasons = tree.own_files(), {}
    for task, paths in changes.items():
        if files := own.touched_by(paths):
            named = ", ".join(files[:5]) + (f" and {len(files) - 5} more" if len(files) > 5 else "")
            reasons[task] = f"It would overwrite your uncommitted {named} in {tree.folder}. Commit, stash or move that."
    return reasons


def _git_runs_in(folders: Sequence[Path]) -> bool:
    import psutil  # Only needed after a kill.

    places = (p.info["cwd"] for p in psutil.process_iter(["name", "cwd"]) if p.info["name"] == "git" and p.info["cwd"])
    return any(Path(place).is_relative_to(folder.resolve()) for place in places for folder in folders)
