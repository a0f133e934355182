"""What the forges that speak plain git share: choosing the base branch, and keeping the clone's copy of it."""

from collections.abc import Collection

from factory.domain.errors import BadInput, FactoryError
from factory.forges.base import Tip
from factory.git.clone import Clone
from factory.git.process import GitError

CONVENTIONAL = ("main", "master", "trunk")
NOT_SHA1 = (
    "The repository uses SHA-256, and the factory needs SHA-1. "
    "Copy it with `git fast-export --all | git -C NEW fast-import`, after `git init --object-format=sha1 NEW`."
)

_PARTIAL = (
    "The repository is a partial clone, and lacks some of its history's files. "
    "Run `git config --unset remote.origin.partialCloneFilter && git fetch --refetch` in it."
)
_BASE = "refs/factory/base"


def conventional(branches: Collection[str]) -> str | None:
    return next((name for name in CONVENTIONAL if name in branches), None)


def require(branches: Collection[str], name: str | None) -> str:
    """The base's name. Only a repository with no branch at all may lack it."""
    if name is None:
        raise BadInput("Cannot tell which branch is the base. Set the project's `base` in config.toml.")
    if branches and name not in branches:
        raise BadInput(f"The repository has no branch {name!r}. Create it, or set the project's `base` in config.toml.")
    return name


def mirror(clone: Clone, repo: str, name: str, commit: str | None) -> Tip:
    """Have the base in the clone. A ref says that it is: a killed fetch can leave a commit without its files."""
    if commit is None:
        return Tip(name, clone.empty_root())
    if len(commit) != 40:
        raise BadInput(NOT_SHA1)
    if clone.refs(_BASE).get(_BASE) != commit:
        try:
            commit = clone.fetch_branch(repo, name)
        except GitError as error:
            if "promisor remote" in str(error):
                raise BadInput(_PARTIAL) from None
            raise
        clone.keep(_BASE, commit)
    return Tip(name, commit)


def require_descendant(clone: Clone, old: str, new: str) -> None:
    if not clone.contains(old, new):
        raise FactoryError(f"Refusing to land {new}: it does not descend from the base, {old}.")
