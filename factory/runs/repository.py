"""A project's clone and its forge, as the tick and the runs use them."""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache

from msgspec.structs import replace

from factory import runtimes
from factory.domain.change import Change
from factory.domain.config import Config
from factory.domain.project import Base
from factory.domain.task import Task
from factory.forges import open_forge
from factory.forges.github.access import Access, SignedInClone
from factory.git.clone import Clone
from factory.host.home import Home


def credentials(config: Config) -> list[str]:
    """Those in the environment, for all the runtimes."""
    return [key for runtime in (None, *config.runtimes.values()) for key in runtimes.credentials(runtime)]


class GitRepository:
    def __init__(self, home: Home, config: Config, project: str) -> None:
        self._config = config
        settings, path = config.projects[project], home.clone(project)
        self._squashes = settings.squash
        self.access = Access(settings) if settings.on_github else None
        self.clone = SignedInClone(path, self.access) if self.access else Clone(path)
        self.forge = open_forge(settings, self.clone)
        self._merge = lru_cache(maxsize=256)(self.clone.merge)  # The queue asks for the same ones on every tick.
        self._contains = lru_cache(maxsize=256)(self.clone.contains)
        self._merges_as_its_diff = lru_cache(maxsize=256)(self.clone.merges_as_its_diff)

    @cached_property
    def secrets(self) -> list[str]:
        """The exact values that must neither land nor be published."""
        keys = credentials(self._config)
        return [*keys, self.access.token] if self.access and self.access.token else keys

    def fetch(self) -> Base:
        name, commit = self.forge.fetch()
        return Base(name, commit, self.clone.tree(commit))

    def merge(self, base: str, commit: str, message: str) -> tuple[str, str]:
        merged = self._merge(base, commit, message)
        return merged, self.clone.tree(merged)

    def merges_as_reviewed(self, base: str, change: Change) -> bool:
        return self.contains(change.fork, base) and self._merges_as_its_diff(base, change.fork, change.commit)

    def squash(self, base: str, tree: str, message: str) -> str:
        return self.clone.git("commit-tree", "-p", base, tree, stdin=f"{message}\n".encode())

    def contains(self, ancestor: str, descendant: str) -> bool:
        """Every history holds the empty root, which stands for a repository with no commit."""
        return ancestor == descendant or self._contains(ancestor, descendant) or ancestor == self.clone.empty_root()

    def adopt(self, task: Task, base: str, commit: str, check: str | None) -> Change:
        change = self.describe(base, commit, check, task.bases)
        self.clone.set_branch(task.branch, commit)
        return change

    def describe(self, base: str, commit: str, check: str | None, earlier_bases: Sequence[str] = ()) -> Change:
        from factory.git import leaks
        from factory.git.change import describe

        change = describe(self.clone, base, commit, check)
        secrets = leaks.find(self.clone, change.fork, commit, self.secrets)
        revived = (old for old in earlier_bases if not self.contains(old, base) and self._revives(change, old, base))
        return replace(change, fork_tree=self.clone.tree(change.fork), secrets=secrets, revives=next(revived, None))

    def _revives(self, change: Change, lost: str, base: str) -> bool:
        """As history, or as files: a rebase or a squash brings a commit back under another name."""
        if not self._squashes and self.contains(lost, change.commit):
            return True
        return not set(change.paths).isdisjoint(self.clone.changed(self.clone.fork(base, lost), lost))

    def obstacles(self, changes: Mapping[str, Sequence[str]]) -> dict[str, str]:
        return self.forge.obstacles(changes)

    def land(self, old: str, new: str) -> None:
        self.forge.land(old, new)

    def has_landed(self, commit: str) -> bool:
        return self.forge.has_landed(commit)
