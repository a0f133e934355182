"""A project as the log knows it: the gate's policy, the base, and the landing under way."""

import math
from collections.abc import Iterable

from factory.domain.checks import Recipe
from factory.domain.config import Config
from factory.domain.pull import Hosting
from factory.domain.record import Record
from factory.domain.task import Task

MAX_LESSONS = 20
MAX_LESSON = 300


class Policy(Record, frozen=True):
    """The settings that decide what may land. They are logged, so that an audit knows which were in force."""

    check: str | None = None
    setup: str | None = None
    services: str | None = None
    reviewers: int = 1
    protected: tuple[str, ...] = ()
    approve_all: bool = False
    max_diff_lines: int = 2000
    max_rounds: int = 3
    squash: bool = False
    hosted: bool = False
    """Tasks have pull requests, whose CI must be green. Set when a token is first found, and not unset by losing it."""

    @classmethod
    def of(cls, config: Config, project: str, hosted: bool = False) -> "Policy":
        own = config.projects[project]
        return cls(
            check=own.check,
            setup=own.setup,
            services=own.services,
            reviewers=own.reviewers or config.reviewers,
            protected=own.protected,
            approve_all=own.autonomy == "approve",
            max_diff_lines=own.max_diff_lines,
            max_rounds=config.max_rounds,
            squash=own.squash,
            hosted=hosted and own.on_github,
        )

    def rounds_left(self, task: Task) -> int:
        return self.max_rounds + task.extra_rounds + task.free_conflicts - task.rounds

    def recipe(self, *tasks: Task) -> Recipe:
        proofs = dict.fromkeys(proof for task in tasks for proof in task.brief.proofs)
        return Recipe(self.check, tuple(proofs), self.setup, self.services)


class Base(Record, frozen=True):
    name: str
    commit: str
    tree: str


class Landing(Record, frozen=True):
    """The decision to move the base, logged before it moves."""

    old: str
    new: str
    tree: str
    tasks: tuple[str, ...]
    checks: tuple[str, ...]
    """The runs in which this tree passed."""
    via: str | None = None
    """The head of the pull request, when the forge is to merge that and make its own commit in place of `new`."""


class Trouble(Record, frozen=True):
    """Why the repository could not be read, or its base not moved."""

    reason: str
    at: float
    times: int = 1


class Project(Record, frozen=True):
    id: str
    policy: Policy = Policy()
    base: Base | None = None
    base_since: float = 0
    synced: float = 0
    unreachable: Trouble | None = None
    obstructed: Trouble | None = None
    landing: Landing | None = None
    staked: bool = False
    """The merge queue has spent a check on this base."""
    lost_swaps: int = 0
    check_seconds: float = 0
    lessons: tuple[str, ...] = ()
    pinned: tuple[str, ...] = ()
    hosting: Hosting = Hosting()
    published: int = 0
    """The last event that the forge shows."""
    unpublished: int = 0
    """How many since then it should hear of."""
    watcher: str | None = None
    """The run that last caught up with the forge."""

    @property
    def patience(self) -> float:
        """Seconds that one command may take: at least four times the check's time.

        It doubles rather than drifts, since it is part of an agent's tool descriptions, which are cached.
        """
        return 600 * 2.0 ** math.ceil(math.log2(max(1, 4 * self.check_seconds / 600)))

    def lessons_with(self, learned: Iterable[str]) -> tuple[str, ...]:
        """The agents' oldest make room. The owner's never do."""
        lessons = dict.fromkeys([*self.lessons, *learned])
        evicted = [lesson for lesson in lessons if lesson not in self.pinned][: max(0, len(lessons) - MAX_LESSONS)]
        return tuple(lesson for lesson in lessons if lesson not in evicted)
