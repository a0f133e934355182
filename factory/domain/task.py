"""A task, and the evidence that has gathered around it. Its status is derived from these: see lifecycle.py."""

from typing import Literal

from factory.domain import paths
from factory.domain.change import Change
from factory.domain.checks import Check, Recipe
from factory.domain.config import Tier
from factory.domain.errors import BadInput
from factory.domain.packet import Criterion
from factory.domain.pull import Pull
from factory.domain.record import Record
from factory.domain.work import About, Effort, Hold, Message, cancellation

MAX_TITLE = 200
MAX_TEXT = 100_000
MAX_ITEMS = 50

VerdictRole = Literal["reviewer", "qa", "judge", "owner"]


class Brief(Record, frozen=True):
    """What a task asks for."""

    title: str
    spec: str = ""
    accept: tuple[str, ...] = ()
    proofs: tuple[str, ...] = ()
    """Shell commands that pass once the task is done."""
    scope: tuple[str, ...] = ()
    """The files that it should touch, as in `.gitignore`."""

    def validate(self) -> None:
        lists = (self.accept, self.proofs, self.scope)
        if not self.title.strip() or len(self.title) > MAX_TITLE or "\n" in self.title:
            raise BadInput(f"a title is one line of 1 to {MAX_TITLE} characters; put the rest in the spec")
        if any(len(items) > MAX_ITEMS for items in lists):
            raise BadInput(f"a task has at most {MAX_ITEMS} criteria, proofs or scope entries; split it")
        if any(not item.strip() for items in lists for item in items):
            raise BadInput("a criterion, proof or scope entry is blank; fill it in or leave it out")
        if len(self.spec) + sum(len(item) for items in lists for item in items) > MAX_TEXT:
            raise BadInput(
                f"a task's text is at most {MAX_TEXT:,} characters; split it, or name a file in the repository"
            )
        paths.validate(self.scope)

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        """Never empty, so that no verdict passes for want of anything to meet."""
        accept = self.accept or ("The change does what the title and the spec ask.",)
        return tuple(Criterion(f"C{n}", text) for n, text in enumerate(accept, 1))


class Finding(Record, frozen=True):
    severity: Literal["blocker", "note"]
    text: str


class Assessment(Record, frozen=True):
    """A role's answer on one criterion."""

    id: str
    met: bool
    evidence: str


class Verdict(Record, frozen=True):
    """Everything but the words is stamped by the factory: an agent never states it."""

    role: VerdictRole
    run: str | None
    """None when the owner stands in for the role."""
    commit: str
    tree: str
    revision: int
    passed: bool
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    criteria: tuple[Assessment, ...] = ()
    model: str | None = None
    void: bool = False
    """Set aside by the owner, or by the judge's order of a fresh review."""

    @property
    def objections(self) -> tuple[str, ...]:
        """Why it is a fail."""
        blockers = tuple(finding.text for finding in self.findings if finding.severity == "blocker")
        unmet = tuple(f"{each.id} is not met: {each.evidence}" for each in self.criteria if not each.met)
        return blockers + unmet or (self.summary,)


class Task(Record, frozen=True):
    id: str
    project: str
    brief: Brief
    created: float
    moved: float
    """When its evidence last changed."""
    goal: str | None = None
    org: str | None = None
    priority: int = 0
    after: tuple[str, ...] = ()
    revision: int = 1

    started: bool = False
    change: Change | None = None
    bases: tuple[str, ...] = ()
    """The commits of the base that its work may be built on."""
    authors: tuple[str, ...] = ()
    """The runs that have worked on it as its coder."""
    summary: str = ""
    lessons: tuple[str, ...] = ()
    proposal: Recipe | None = None
    """The check and set-up that its coder suggests, for a project that has none."""
    note: str = ""
    """Why the coder's last round, or its dispute, came to nothing."""

    check: Check | None = None
    verdicts: tuple[Verdict, ...] = ()
    dispute: str | None = None
    """The coder's argument, while it waits for the judge."""
    contested: tuple[str, ...] = ()
    """Trees that have had their one dispute or fresh review."""
    approved: tuple[str, int] | None = None
    """The commit and revision that the owner approved."""
    false_alarms: tuple[str, ...] = ()

    rounds: int = 0
    extra_rounds: int = 0
    """Granted by rulings, and for collaborators' comments."""
    free_conflicts: int = 0
    """Rounds granted for conflicts, which are nobody's fault."""
    escalations: int = 0
    referral: str = ""
    """Why the last to rule on it passed it up."""
    tier: Tier | None = None
    retried: float = 0
    hold: Hold | None = None
    messages: tuple[Message, ...] = ()
    effort: Effort = Effort()

    merge: str | None = None
    """Its merge commit, from the moment that the landing is decided."""
    end: Literal["merged", "cancelled"] | None = None
    ended_by: str = ""
    """Who cancelled it, or merged it outside the gate."""
    last_words: str = ""

    pull: Pull | None = None
    comments: tuple[str, ...] = ()
    """What collaborators wrote on its pull request that the coder has yet to deal with."""
    comments_shown: int = 0
    heard: tuple[str, ...] = ()
    """The forge's ids of every comment that has been taken in."""

    @property
    def about(self) -> About:
        return About(self.project, self.goal, self.id)

    @property
    def name(self) -> str:
        return self.brief.title

    @property
    def branch(self) -> str:
        return f"factory/{self.id.lower()}"

    @property
    def commit(self) -> str | None:
        return self.change.commit if self.change else None

    @property
    def is_approved(self) -> bool:
        """By the owner, as it is now."""
        return self.approved == (self.commit, self.revision)

    @property
    def end_reason(self) -> str:
        if self.end == "cancelled":
            return cancellation(self.ended_by, self.last_words)
        return f"by {self.ended_by}, outside the gate" if self.ended_by else ""
