"""The factory's own bare clone of a project: the one repository whose config and refs no agent can write."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from factory.domain.errors import BadInput, Conflict
from factory.git import attachments
from factory.git import bundle as bundles
from factory.git.process import GIT, Git, GitError, decode, isolated_environment, owner_environment
from factory.host import atomic

if TYPE_CHECKING:
    from factory.git.objects import Objects

MAX_TEXT = 1 << 20
MAX_PACKS = 50
DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
FETCH_OPTIONS = ("--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--no-write-fetch-head")
BASE_NAME = "base-name"
"""A file in the clone: the branch that was taken for the base, where config.toml names none."""

_NO_PROMPTS = {"GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never", "SSH_ASKPASS": ""}
_SAVED = "refs/factory/saved"
_FETCHED = "refs/factory/fetched"
_CONFIG = """\
[core]
	bare = true
	quotePath = false
[gc]
	auto = 0
	pruneExpire = never
"""
# These override a tree's own attributes. Source code is text even with a NUL in it, which would hide it from review.
_SOURCE = "py js jsx mjs cjs ts tsx go rs rb php sh c h cc cpp java kt cs sql json toml yaml yml html md"
_ATTRIBUTES = "* !diff !merge\n" + "".join(f"*.{suffix} diff\n" for suffix in _SOURCE.split())


class Commit(NamedTuple):
    commit: str
    parents: tuple[str, ...]
    tree: str
    trailers: dict[str, str]
    """The values of a repeated key are joined by newlines."""
    subject: str


class Clone:
    """Objects are never pruned, because checkouts borrow them."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.objects = self.path / "objects"
        self.git = Git(lambda args: [*GIT, f"--git-dir={self.path}", *args], isolated_environment())
        if not self.objects.is_dir():
            self._create()

    def _create(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.locked("create") as git:
            if self.objects.is_dir():
                return
            draft = self.path.with_name(f".{self.path.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            git._replace(argv=lambda args: [*GIT, *args])("init", "--quiet", "--bare", "--template=", str(draft))
            (draft / "info").mkdir()
            for name, text in {
                "HEAD": "ref: refs/heads/unborn\n",
                "config": _CONFIG,
                "info/attributes": _ATTRIBUTES,
            }.items():
                with (draft / name).open("w") as file:
                    print(text, end="", file=file, flush=True)
                    os.fsync(file.fileno())
            draft.rename(self.path)

    @contextmanager
    def locked(self, purpose: str) -> Iterator[Git]:
        """Take turns. Whoever has the turn knows that a lock file of git's, for that purpose, was left by a kill."""
        with self.path.with_name(f".{self.path.name}.{purpose}").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield self.git._replace(holding=(lock.fileno(),))

    @cached_property
    def store(self) -> "Objects":
        from factory.git.objects import Objects  # GitPython takes longer to import than an idle tick takes to run.

        return Objects(self.path)

    # Reading

    def tree(self, commit: str) -> str:
        if not (tree := self.git("rev-parse", "-q", "--verify", "--end-of-options", f"{commit}^{{tree}}", ok=(0, 1))):
            raise GitError(f"The factory's clone does not have {commit}.")
        return tree

    def has(self, commit: str) -> bool:
        return self.git.succeeds("rev-parse", "--quiet", "--verify", "--end-of-options", f"{commit}^{{commit}}")

    def contains(self, ancestor: str, descendant: str) -> bool:
        status, _ = self.git.run("merge-base", "--is-ancestor", "--", ancestor, descendant, ok=(0, 1, 128))
        if status == 128 and self.has(ancestor):
            raise GitError(f"The factory's clone cannot read the history of {descendant}.")
        return status == 0

    def fork(self, base: str, commit: str) -> str:
        """The newest commit that both share. Unrelated histories share the empty root."""
        return self.git("merge-base", "--", base, commit, ok=(0, 1)) or self.empty_root()

    def empty_root(self) -> str:
        """What stands for the base of a repository that has no commit yet. It is always the same commit."""
        git = self.git.with_env(GIT_AUTHOR_DATE="@946684800 +0000", GIT_COMMITTER_DATE="@946684800 +0000")
        return git("commit-tree", git("mktree"), "-m", "Start the repository")

    def files(self, commit: str) -> list[str]:
        return [decode(path) for path in self.git.records("ls-tree", "-rz", "--name-only", "--", commit)]

    def read(self, commit: str, path: str, limit: int = MAX_TEXT) -> str | None:
        """A file's text, or None if there is none."""
        blob = self.blob_at(commit, path)
        return blob and self._at_most(limit, "cat-file", "blob", blob)

    def blob_at(self, commit: str, path: str) -> str | None:
        """Symlinks are followed only within the tree."""
        if "\n" in path or path.startswith(("./", "../")):
            return None
        question = os.fsencode(f"{commit}:{path}\n")
        answer = self.git("cat-file", "--batch-check=%(objecttype) %(objectname)", "--follow-symlinks", stdin=question)
        kind, _, name = answer.partition(" ")
        return name if kind == "blob" else None

    def diff(self, old: str, new: str, limit: int = MAX_TEXT) -> str:
        return self._at_most(limit, *DIFF, "--patch", "--find-renames", old, new, "--")

    def changed(self, old: str, new: str) -> list[str]:
        return [decode(path) for path in self.git.records(*DIFF, "-z", "--name-only", "--no-renames", old, new, "--")]

    def diffstat(self, old: str, new: str) -> str:
        return self.git(*DIFF, "--stat=160,120,200", "--stat-graph-width=10", "--find-renames", old, new, "--")

    def _at_most(self, limit: int, *args: str) -> str:
        with self.git.start(*args, ok=(0, -9)) as (process, stdout):
            data = stdout.read(limit + 1)
            if len(data) > limit:
                process.kill()
                return f"{decode(data[:limit])}\n[cut after {limit} bytes]\n"
        if process.returncode:
            raise GitError(f"git {args[0]} was killed.")
        return decode(data)

    def first_parents(self, commit: str) -> Iterator[Commit]:
        """A branch's own commits, newest first."""
        layout = "--format=%H%n%P%n%T%n%s%n%(trailers:only,unfold)"
        for record in self.git.records("log", "-z", "--first-parent", layout, "--end-of-options", commit, "--"):
            name, parents, tree, subject, *lines = decode(record).split("\n")
            trailers: dict[str, str] = {}
            for key, _, value in (line.partition(": ") for line in lines if line):
                trailers[key] = f"{trailers[key]}\n{value}" if key in trailers else value
            yield Commit(name, tuple(parents.split()), tree, trailers, subject)

    def refs(self, *prefixes: str) -> dict[str, str]:
        lines = self.git.records("for-each-ref", "--format=%(refname) %(objectname)", *prefixes, end=b"\n")
        return dict(os.fsdecode(line).split(" ") for line in lines)

    def saved_head(self, holder: str, run: str) -> str | None:
        """The commit that a run left its checkout on, if it made any."""
        return next(iter(self.refs(f"{_SAVED}/{holder}/{run}/HEAD").values()), None)

    def shallow(self) -> tuple[str, ...]:
        """The commits at which its history is cut."""
        return tuple(file.read_text().split()) if (file := self.path / "shallow").exists() else ()

    # Making commits

    def merge(self, base: str, commit: str, message: str) -> str:
        return self._commit(self._merged_tree(base, commit), message, base, commit)

    def revert(self, base: str, merge_commit: str, message: str) -> str:
        """A child of `base` that undoes what `merge_commit` brought to its first parent."""
        return self._commit(self._applied(merge_commit, f"{merge_commit}^1", base), message, base)

    def merges_as_its_diff(self, base: str, fork: str, commit: str) -> bool:
        """Whether merging `commit` does to `base` just what its diff from `fork` shows, or nothing as it is in already.

        It need not, when the two share other history: git then works from that.
        """
        if self.git("merge-base", "--all", "--", base, commit, ok=(0, 1)) in (fork, commit):
            return True
        try:
            return self._merged_tree(base, commit) == self._applied(fork, commit, base)
        except Conflict:
            return False

    def _applied(self, old: str, new: str, onto: str) -> str:
        """The tree of `onto`, changed as from `old` to `new`."""
        # Two children of `old` make it the merge base, for which git before 2.40 has no option.
        ours, theirs = (self._commit(f"{side}^{{tree}}", side, old) for side in (onto, new))
        return self._merged_tree(ours, theirs)

    def _merged_tree(self, ours: str, theirs: str) -> str:
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
        status, output = self.git.run("merge-tree", *options, ours, theirs, ok=(0, 1))
        tree, *paths = decode(output).rstrip("\0").split("\0")
        if not tree:  # The status of a conflict is also that of an unknown commit.
            raise GitError(f"The factory's clone does not have both {ours} and {theirs}.")
        if status:
            raise Conflict(paths)
        return tree

    def _commit(self, tree: str, message: str, *parents: str) -> str:
        text = message.replace("\0", "").rstrip("\n") + "\n"
        options = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", *options, tree, stdin=text.encode(errors="replace"))

    # Writing refs

    def keep(self, ref: str, commit: str) -> None:
        """Point a ref at a commit. A name that does not start with `refs/` goes under `refs/factory/`."""
        self.update({ref if ref.startswith("refs/") else f"refs/factory/{ref}": commit})

    def set_branch(self, branch: str, commit: str) -> None:
        self.update({f"refs/heads/{branch}": commit})

    def update(self, refs: Mapping[str, str]) -> None:
        with self.locked("refs") as git:
            for ref in refs:
                if ".." not in ref and os.path.lexists(stale := self.path / f"{ref}.lock"):
                    stale.unlink()
            commands = "".join(f"update {ref}\0{target}\0\0" for ref, target in refs.items())
            git("update-ref", "-z", "--stdin", stdin=os.fsencode(commands))

    def receive(self, bundle: Path, holder: str, run: str) -> None:
        """Import an untrusted bundle under `refs/factory/saved/HOLDER/RUN/`. Nothing saved is ever overwritten."""
        with bundle.open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > bundles.MAX_BYTES:
                raise GitError(f"The work of {run} is over {bundles.MAX_BYTES >> 20} MB. Remove or ignore large files.")
            offered = bundles.read_header(file)
            bounded = self.git.with_env(GIT_ALLOC_LIMIT=str(bundles.MAX_BYTES))
            bounded("index-pack", "--stdin", "--strict", "--fix-thin", stdin=file)
        prefix = f"{_SAVED}/{holder}/{run}/"
        saved = self.refs(prefix)
        wanted = {prefix + name.removeprefix("refs/"): target for name, target in offered.items()}
        self.update({ref if saved.get(ref, to) == to else f"{ref}-{to[:12]}": to for ref, to in wanted.items()})
        self.consolidate()

    def consolidate(self) -> None:
        """Each run adds a pack, and each pack slows every command. A geometric repack drops no object."""
        if len(list(self.objects.glob("pack/*.pack"))) > MAX_PACKS:
            with self.locked("repack") as git:
                git("repack", "--geometric=2", "-d", "-n", "--quiet", "--no-write-bitmap-index")

    # Fetching

    def fetch_branch(self, repo: str | Path, branch: str) -> str:
        """Bring in a branch of the owner's, from a path or a URL, and return its commit."""
        if not self.git.succeeds("check-ref-format", f"refs/heads/{branch}"):
            raise BadInput(f"{branch!r} is not a branch name. `git branch` lists them.")
        with self.locked("fetch"):
            try:
                commit = self._fetch(repo, f"refs/heads/{branch}")
            except GitError as error:
                if "couldn't find remote ref" in str(error):
                    raise BadInput(f"The repository has no branch {branch!r}. `git branch` lists them.") from None
                raise
            if Path(repo).is_absolute():
                self._attach(Path(repo), commit)
            self._share_shallow()
            return commit

    def _fetch(self, repo: str | Path, source: str) -> str:
        for stale in (f"{_FETCHED}.lock", "shallow.lock"):
            (self.path / stale).unlink(missing_ok=True)
        self.as_owner()("fetch", *FETCH_OPTIONS, "--update-shallow", "--", str(repo), f"+{source}:{_FETCHED}")
        return self.git("rev-parse", "--verify", f"{_FETCHED}^{{commit}}")

    def _attach(self, repo: Path, commit: str) -> None:
        """Bring in the submodules and LFS files that the owner has."""
        if (lfs := next(filter(Path.is_dir, (repo / ".git/lfs/objects", repo / "lfs/objects")), None)) is not None:
            attachments.copy_lfs_files(self.git, commit, lfs, self.objects)
        if not (repo / ".gitmodules").exists():
            return
        for path, link in attachments.submodules(self.git, commit):
            if (repo / path / ".git").exists():
                with suppress(GitError):  # The owner's copy is too old to have that commit.
                    self.keep(attachments.SUBMODULES + link, self._fetch(repo / path, link))
                    self._attach(repo / path, link)

    def as_owner(self) -> Git:
        """For fetching and pushing, which need the owner's credentials, proxies and trusted folders.

        It holds no lock, since a credential helper may leave a daemon that would inherit it.
        """
        return self.git._replace(env={**owner_environment(), **_NO_PROMPTS})

    def cut_history(self, commits: Iterable[str]) -> None:
        """Add to the commits whose parents it is known to lack."""
        with self.locked("fetch"):
            lines = "".join(f"{commit}\n" for commit in sorted({*self.shallow(), *commits}))
            atomic.write(self.path / "shallow", lines.encode())
            self._share_shallow()

    def _share_shallow(self) -> None:
        """Checkouts must know where a shallow history stops, and they see only `objects/`."""
        if (shallow := self.path / "shallow").exists():
            atomic.write(self.objects / "info" / "shallow", shallow.read_bytes())
