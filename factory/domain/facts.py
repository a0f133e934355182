"""Everything that the log can say. An event is one of these facts, a time, and the records that it is about.

These are the stored format: a fact or a field may be added, with a default, but never renamed or removed.
"""

import re
from typing import NamedTuple

from factory.domain.change import Change
from factory.domain.checks import Check, Recipe, Step
from factory.domain.config import Tier
from factory.domain.controls import Schedule
from factory.domain.goal import Staffing
from factory.domain.process import Process
from factory.domain.project import Base, Landing, Policy
from factory.domain.pull import Hosting, Pull
from factory.domain.record import Record
from factory.domain.run import Order, Outcome, Role, Worker
from factory.domain.task import Brief, Verdict
from factory.domain.usage import Usage, Window
from factory.domain.work import About, Hold


def _kind(class_name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", class_name).lower()


class Fact(Record, frozen=True, tag=_kind, tag_field="kind"):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Event(NamedTuple):
    at: float
    about: About
    fact: Fact


# Goals


class Requested(Fact, frozen=True):
    request: str
    org: str | None = None
    review_plan: bool = False
    issue: int | None = None


class GoalSet(Fact, frozen=True):
    title: str
    success: tuple[str, ...]


class Staffed(Fact, frozen=True):
    staffing: Staffing


class Planned(Fact, frozen=True):
    summary: str


class GoalAudited(Fact, frozen=True):
    report: str
    gaps: tuple[str, ...] = ()


class Reverted(Fact, frozen=True):
    """The owner has filed a task that undoes one of the goal's."""

    task: str


# Tasks


class TaskFiled(Fact, frozen=True):
    brief: Brief
    after: tuple[str, ...] = ()
    org: str | None = None
    priority: int = 0
    escalations: int = 0


class TaskEdited(Fact, frozen=True):
    brief: Brief
    by: str


class Reordered(Fact, frozen=True):
    after: tuple[str, ...]
    priority: int


class Committed(Fact, frozen=True):
    change: Change
    by: str
    summary: str = ""
    lessons: tuple[str, ...] = ()
    proposal: Recipe | None = None


class Described(Fact, frozen=True):
    """The task's commit, looked at again because the project has another check."""

    change: Change


class RoundWasted(Fact, frozen=True):
    note: str


class Checked(Fact, frozen=True):
    check: Check


class VerdictGiven(Fact, frozen=True):
    verdict: Verdict


class Disputed(Fact, frozen=True):
    argument: str


class Upheld(Fact, frozen=True):
    note: str
    """What the coder is told."""


class RereviewOrdered(Fact, frozen=True):
    message: str
    """The judge's, to whoever works on the task next."""


class Ruled(Fact, frozen=True):
    """The lead or the director answered an escalation: with another round, or by passing it up."""

    by: str
    reason: str
    resumes: bool
    tier: Tier | None = None


class Approved(Fact, frozen=True):
    commit: str
    revision: int
    false_alarms: tuple[str, ...] = ()


class Boarded(Fact, frozen=True):
    """The task is part of a landing that has been decided. Nothing can call it back."""

    merge: str


class Unboarded(Fact, frozen=True):
    pass


class Merged(Fact, frozen=True):
    merge: str


# Tasks and goals alike


class Held(Fact, frozen=True):
    hold: Hold


class Released(Fact, frozen=True):
    pass


class Retried(Fact, frozen=True):
    """The owner reset its caps."""


class Reprieved(Fact, frozen=True):
    """Held for its faults, it gets one more try, in case the machine has recovered."""


class Cancelled(Fact, frozen=True):
    by: str
    reason: str


class Said(Fact, frozen=True):
    sender: str
    text: str


# Runs


class RunStarted(Fact, frozen=True):
    order: Order


class Launched(Fact, frozen=True):
    process: Process | None


class Claimed(Fact, frozen=True):
    process: Process


class Placed(Fact, frozen=True):
    worker: Worker


class Denied(Fact, frozen=True):
    tool: str
    call: str
    reason: str


class StopAsked(Fact, frozen=True):
    reason: str


class RunEnded(Fact, frozen=True):
    role: Role
    outcome: Outcome
    detail: str = ""
    runtime: str | None = None
    usage: Usage = Usage()
    session: str | None = None
    window: Window | None = None
    retry_at: float | None = None
    steps: tuple[Step, ...] = ()
    refused_hosts: tuple[str, ...] = ()


# Projects


class PolicySet(Fact, frozen=True):
    policy: Policy


class BaseSeen(Fact, frozen=True):
    base: Base


class Unreachable(Fact, frozen=True):
    reason: str


class LandingDecided(Fact, frozen=True):
    landing: Landing


class Landed(Fact, frozen=True):
    commit: str | None = None
    """What the forge made in place of the landing's own commit, if it did the merging."""


class LandingAbandoned(Fact, frozen=True):
    obstacle: str | None = None
    """None when the base had moved."""


class LessonsSet(Fact, frozen=True):
    lessons: tuple[str, ...]
    pinned: tuple[str, ...] = ()
    """Those that the owner wrote or reworded."""


# Hosted projects


class PullSeen(Fact, frozen=True):
    pull: Pull


class Commented(Fact, frozen=True):
    """By people with write access, on the task's pull request."""

    ids: tuple[str, ...]
    text: str


class Answered(Fact, frozen=True):
    """The coder finds that the comments call for no change. The judge looks again."""

    text: str


class MergedOutside(Fact, frozen=True):
    """A person merged the pull request. The gate had no part in it."""

    by: str
    commit: str


class HostingSeen(Fact, frozen=True):
    hosting: Hosting


class Published(Fact, frozen=True):
    """The forge shows the log up to this event, which covers `count` of the project's unpublished ones."""

    upto: int
    count: int


# The factory


class Frozen(Fact, frozen=True):
    reason: str


class Unfrozen(Fact, frozen=True):
    pass


class Paused(Fact, frozen=True):
    pass


class Resumed(Fact, frozen=True):
    runtime: str | None = None
    """None for the factory and all of its runtimes."""


class ScheduleSet(Fact, frozen=True):
    name: str
    schedule: Schedule | None


class Noticed(Fact, frozen=True):
    """Something that the owner should hear of, once."""

    subject: str
    text: str
    command: str = ""


class Backlog(Record, frozen=True):
    """The notices that one endpoint has yet to take."""

    endpoint: str
    """A digest of its URL, which is a credential."""
    after: int
    tries: int
    due: float


class Delivered(Fact, frozen=True):
    """The notices up to this event have been sent on, wherever there was an endpoint to take them."""

    upto: int
    backlogs: tuple[Backlog, ...] = ()


class Exported(Fact, frozen=True):
    upto: int
    destinations: str
    """A digest of the settings, since a URL may hold a credential."""


class Restored(Fact, frozen=True):
    """The log was put back from a backup; whatever happened after that backup is missing from it."""

    backup: str
    landed: tuple[str, ...] = ()
    """The merge commits that reached a base in the gap. Their verdicts and anchors were in the part that is missing."""
    last_ids: tuple[str, ...] = ()
    """The highest goal, task and run ids of which any trace was found. None of them is given out again."""


KINDS: dict[str, type[Fact]] = {str(fact.__struct_config__.tag): fact for fact in Fact.__subclasses__()}
