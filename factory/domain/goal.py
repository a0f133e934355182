"""A goal: the owner's request, and what the boss, the director and the lead have made of it."""

from typing import Literal

from factory.domain.config import Tier
from factory.domain.packet import Criterion
from factory.domain.record import Record
from factory.domain.text import counted
from factory.domain.work import About, Effort, Hold, Message, cancellation


class Staffing(Record, frozen=True):
    """The director's choices. The owner's limits apply on top of them."""

    coder_tier: Tier
    parallelism: int
    budget_usd: float
    priority: int
    reason: str = ""

    def __str__(self) -> str:
        return f"{counted(self.parallelism, f'{self.coder_tier} coder')}, up to ${self.budget_usd:g}"


class Goal(Record, frozen=True):
    id: str
    project: str
    request: str
    created: float
    moved: float
    org: str | None = None
    review_plan: bool = False

    title: str = ""
    success: tuple[str, ...] = ()
    staffing: Staffing | None = None
    planned: bool = False
    tasks: tuple[str, ...] = ()
    pruned: bool = False
    """The owner cancelled or reverted one of its tasks, so a gap may be what they want."""
    audits: int = 0
    gaps: tuple[str, ...] = ()

    hold: Hold | None = None
    messages: tuple[Message, ...] = ()
    effort: Effort = Effort()
    end: Literal["done", "cancelled"] | None = None
    ended_by: str = ""
    last_words: str = ""
    """The closing report, or why it was cancelled."""
    issue: int | None = None
    """The forge's issue that it came from."""

    @property
    def about(self) -> About:
        return About(self.project, self.id)

    @property
    def name(self) -> str:
        return self.title or " ".join(self.request[:200].split())[:80]

    @property
    def end_reason(self) -> str:
        return cancellation(self.ended_by, self.last_words) if self.end == "cancelled" else self.last_words

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return tuple(Criterion(f"S{n}", text) for n, text in enumerate(self.success, 1))
