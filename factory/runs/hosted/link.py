"""What every part of one run's dealings with GitHub needs at hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from msgspec.structs import replace

from factory.domain import facts
from factory.domain.errors import BadInput
from factory.domain.project import Base, Project
from factory.domain.task import Task
from factory.domain.work import About
from factory.forges.github import rules
from factory.forges.github.access import Access
from factory.forges.github.client import Client, Rejected
from factory.forges.github.memory import Memo, Memory
from factory.forges.github.shapes import Branch, PullRequest
from factory.forges.github.text import Writer
from factory.host.secrets import redact
from factory.runs.local import LocalWorld
from factory.store import Store
from factory.store.views import OPEN_TASKS


class Link:
    def __init__(self, store: Store, world: LocalWorld, name: str) -> None:
        self.store, self.name, self.about = store, name, About(name)
        self.repository, self.settings = world.repository(name), world.config.projects[name]
        self.clone = self.repository.clone
        self._file = self.clone.path / "github.json"  # Of the clone, a sandbox sees only `objects/`.
        self.memory = Memory.load(self._file)
        self.client = Client(self.repository.access or Access(self.settings), self.memory, store.clock)
        self.writer = Writer(self.repository.secrets)

    @contextmanager
    def remembering(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.memory.save(self._file)

    def host(self) -> None:
        """From here on the gate asks for CI, whether or not a later run finds a token."""
        with self.store.transaction():
            if not (policy := self.project.policy).hosted:
                self.store.append(self.about, facts.PolicySet(replace(policy, hosted=True)))

    @property
    def project(self) -> Project:
        return self.store.project(self.name)

    @property
    def base(self) -> Base:
        base = self.project.base
        assert base
        return base

    def fetch_base(self) -> Base:
        """Logs it, if it has moved."""
        if (base := self.repository.fetch()) != self.project.base:
            self.store.append(self.about, facts.BaseSeen(base))
        return base

    @cached_property
    def has_workflows(self) -> bool:
        return bool(self.clone.git("ls-tree", "--name-only", self.base.commit, "--", ".github/workflows/"))

    def open_tasks(self) -> list[Task]:
        return self.store.views.where(Task, f"project = ? and {OPEN_TASKS}", self.name)

    def memo(self, task: Task) -> Memo:
        return self.memory.pulls.setdefault(f"{task.id} {task.created}", Memo())

    def forget(self, task: Task) -> None:
        self.memory.pulls.pop(f"{task.id} {task.created}", None)

    def pull_request(self, number: int) -> PullRequest:
        return self.client.get("pulls.get", PullRequest, pull_number=number)

    def branch(self) -> Branch:
        try:
            return self.client.get("repos.get_branch", Branch, branch=self.base.name)
        except Rejected:
            rules.repository(self.client)  # GitHub gives the same answer for a repository that the token cannot see.
            raise BadInput(f"GitHub has no branch {self.base.name} for pull requests. Push a commit to it.") from None

    def rules(self, branch: Branch) -> rules.Rules:
        return rules.read(self.client, self.base.name, branch, self.project.policy.squash)

    def redacted(self, text: str) -> str:
        return redact(text, self.repository.secrets)

    def repair_was_cancelled(self) -> bool:
        repair = self.project.hosting.repair
        return bool(repair and self.store.task(repair).end == "cancelled")
