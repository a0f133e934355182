"""What an audit is given, and what it finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from factory.git.clone import Clone, Commit

MAX_LISTED = 1000


class Branch(NamedTuple):
    """A project's base, as it was just fetched."""

    name: str
    commits: Iterable[Commit]
    """Its first parents, newest first."""
    merged_in: Callable[[str], Commit | None] = lambda commit: None
    """A commit that it holds off that line, as after the owner's `git pull`."""
    built_here: Callable[[str], bool] = lambda commit: False
    """Whether this factory's clone has the commit as a task's branch."""

    @classmethod
    def of(cls, clone: Clone, name: str, tip: str) -> "Branch":
        return cls(
            name,
            clone.first_parents(tip),
            lambda commit: next(clone.first_parents(commit)) if clone.contains(commit, tip) else None,
            lambda commit: bool(clone.git("for-each-ref", f"--points-at={commit}", "refs/heads/factory/")),
        )


@dataclass
class Listing:
    """Commits of one kind: all are counted, and the newest are named."""

    count: int = 0
    newest: list[dict[str, str]] = field(default_factory=list)

    def add(self, commit: str, subject: str) -> None:
        self.count += 1
        if len(self.newest) < MAX_LISTED:
            self.newest.append({"commit": commit, "subject": subject})


@dataclass
class History:
    """Whose the commits of one base are."""

    base: str
    verified: int = 0
    """The factory's, each matched with the log."""
    owner: Listing = field(default_factory=Listing)
    unlogged: Listing = field(default_factory=Listing)
    """Landed between a backup and its restoring, so the log no longer has them."""
    inherited: Listing = field(default_factory=Listing)
    """Landed by a factory before this log began. A factory home that was replaced outright would look the same."""
    excused: Listing = field(default_factory=Listing)
    """Unknown to the log or gone from the base, and the owner answers for that."""


@dataclass
class Audit:
    events: int = 0
    head: str = ""
    """The hash of the last event that was verified."""
    problem: str | None = None
    """The first break."""
    projects: dict[str, History] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    """Why some projects' bases could not be fetched."""

    @property
    def commits(self) -> int:
        return sum(history.verified for history in self.projects.values())

    @property
    def doubt(self) -> str | None:
        """What keeps an audit that found no break from being clean."""
        for project, reason in self.unread.items():
            return f"the base of {project} could not be read, so it was not audited: {reason}"
        for project, history in self.projects.items():
            if history.inherited.count:
                newest = history.inherited.newest[0]["commit"][:12]
                return (
                    f"{project} has factory commits from before this log began, up to {newest}: either another factory"
                    f" home landed them or this one was replaced; if the first, `factory audit --excuse {newest}`"
                )
        return None

    @property
    def ok(self) -> bool:
        return not (self.problem or self.doubt)
