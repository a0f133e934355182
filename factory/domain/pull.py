"""What the log knows of a forge that has pull requests and a CI of its own."""

from typing import Literal

from factory.domain.record import Record

COLLABORATOR = "collaborator"


class Ci(Record, frozen=True):
    """What the repository's own CI says of a commit.

    `late` is pending past the time limit. `inherited` is red only where the commit's own base is red too.
    """

    commit: str = ""
    state: Literal["pending", "green", "red", "late", "inherited"] = "pending"
    detail: str = ""
    log: str = ""
    """The end of what the red jobs printed."""


class Pull(Record, frozen=True):
    """A task's branch on the forge, and its pull request once it has a number."""

    branch: str
    number: int = 0
    url: str = ""
    head: str | None = None
    commit: str | None = None
    """The task's commit that `head` stands for: `head` is that, or that with a base merged in by the factory."""
    onto: str | None = None
    """The newest base that `head` is known to contain."""
    theirs: str | None = None
    """The last commit that a person pushed. Whatever the factory pushes contains it."""
    from_fork: bool = False
    """The task began as a stranger's code, which a push would let run with the repository's secrets."""
    undrafted: bool = False
    """It has been out of draft, so that only a person can have made it one since."""
    ready: bool = False
    """It has its verdicts, and is no draft."""
    since: float = 0
    """When CI last had cause to start."""
    ci: Ci = Ci()
    mergeable: Literal["unknown", "yes", "blocked"] = "unknown"
    """Whether the base's protection lets it merge. Asked only where the forge does the merging."""


class Hosting(Record, frozen=True):
    """How a project's base may be moved, and how its CI is doing."""

    way: Literal["push", "merge"] = "push"
    obstacle: str = ""
    """The setting that keeps anything from landing."""
    pending: bool = False
    """The base's CI has yet to finish."""
    red: str = ""
    """What failed on the base, from the time that it turns red until it is green again."""
    repair: str | None = None
    """The task that was filed for that."""
