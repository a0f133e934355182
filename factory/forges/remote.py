"""A base branch behind a git URL, reached with the owner's own git credentials."""

from collections.abc import Mapping, Sequence

from factory.forges import branch
from factory.forges.base import BaseMoved, Obstructed, Tip
from factory.git.clone import Clone
from factory.git.process import GitError

LISTING_TIMEOUT = 60
PUSH_OPTIONS = ("--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")


class RemoteForge:
    def __init__(self, url: str, base: str | None, clone: Clone) -> None:
        self._url, self._base, self._clone = url, base, clone

    def fetch(self) -> Tip:
        return branch.mirror(self._clone, self._url, *self._look())

    def obstacles(self, changes: Mapping[str, Sequence[str]]) -> dict[str, str]:
        return {}

    def land(self, old: str, new: str) -> None:
        branch.require_descendant(self._clone, old, new)
        name, commit = self._look()
        ref = f"refs/heads/{name}"
        lease = f"--force-with-lease={ref}:{'' if commit is None and old == self._clone.empty_root() else old}"
        try:
            self._clone.as_owner()("push", *PUSH_OPTIONS, lease, "--", self._url, f"{new}:{ref}")
        except GitError as error:
            now = self.fetch().commit  # The push may have arrived, and only its answer been lost.
            if self._clone.contains(new, now):
                return
            if now != old:
                raise BaseMoved(f"{name} moved to {now[:12]} before the landing.") from None
            if error.gave_up:
                raise Obstructed(f"Cannot push to {name}; check your credentials and its protection. {error}") from None
            raise

    def has_landed(self, commit: str) -> bool:
        return self._clone.contains(commit, self.fetch().commit)

    def _look(self) -> tuple[str, str | None]:
        """The base's name, and its commit if it has one yet."""
        git = self._clone.as_owner()._replace(timeout=LISTING_TIMEOUT)
        branches, default = {}, None
        for line in git("ls-remote", "--symref", "--", self._url, "HEAD", "refs/heads/*").split("\n"):
            value, _, ref = line.partition("\t")
            if value.startswith("ref: "):
                default = value.removeprefix("ref: refs/heads/") if ref == "HEAD" else default
            elif ref.startswith("refs/heads/"):
                branches[ref.removeprefix("refs/heads/")] = value
        name = branch.require(branches, self._base or default or branch.conventional(branches or branch.CONVENTIONAL))
        return name, branches.get(name)
