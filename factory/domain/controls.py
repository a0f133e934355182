"""The state of the factory as a whole: the owner's switches, and how each runtime is faring."""

from factory.domain.project import Trouble
from factory.domain.record import Record
from factory.domain.usage import Window

MAX_WINDOW = 0.8
"""The share of a subscription's window after which no agent starts. The rest is the owner's."""
MAX_SETBACKS = 16
"""Limits and outages in a row, after which a runtime waits for the owner."""


class RuntimeState(Record, frozen=True):
    reason: str = ""
    """Why it is paused, if it is."""
    until: float | None = None
    """None, with a reason: until the owner resumes it."""
    setbacks: int = 0
    window: Window | None = None

    def is_paused(self, now: float) -> bool:
        return bool(self.reason) and (self.until is None or self.until > now)

    def pause(self, now: float) -> tuple[str, float | None] | None:
        """Why no agent may start on it, and until when."""
        if self.reason and self.setbacks >= MAX_SETBACKS:
            return f"it failed {self.setbacks} times in a row, and is not tried again. The last: {self.reason}", None
        if self.is_paused(now):
            return f"{self.reason} It is tried again by itself." if self.until else self.reason, self.until
        if self.window and self.window.used >= MAX_WINDOW and self.window.resets_at > now:
            return f"it has used over {MAX_WINDOW:.0%} of its subscription's window", self.window.resets_at
        return None


class Schedule(Record, frozen=True):
    project: str
    cron: str
    request: str
    due: float
    last_goal: str | None = None


class Controls(Record, frozen=True):
    id: str = "factory"
    frozen: str | None = None
    """Why landings are stopped, if they are."""
    paused: bool = False
    runtimes: dict[str, RuntimeState] = {}
    schedules: dict[str, Schedule] = {}
    last_ids: tuple[str, ...] = ()
    """Ids that were used in a part of the log that a restore lost."""
    failed_chores: dict[str, Trouble] = {}
    """By role: the chores whose last run failed."""
