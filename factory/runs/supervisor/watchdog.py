"""Tells an agent that is stuck from one that is slow. It has no clock of its own."""

from collections import deque
from typing import NamedTuple

from factory.domain.text import shorten
from factory.domain.transcript import Entry

SILENCE = 2
"""In units of patience: a command's whole time, and as long again for the model to think."""
LONGEST_TURN = 24
"""In units of patience. An agent that reports no usage would otherwise have no cap."""
REPEATS = 6
LONGEST_CYCLE = 3
WAITING = 5.0
"""Seconds. A call that takes this long may be polling a slow job."""


class _Call(NamedTuple):
    summary: str
    identity: int
    started: float


class Watchdog:
    def __init__(self, patience: float, now: float) -> None:
        self._patience = patience
        self._started = self.heard = now
        self._open = deque[_Call](maxlen=64)
        self._answered = deque[int](maxlen=LONGEST_CYCLE)
        self._streaks = dict.fromkeys(range(1, LONGEST_CYCLE + 1), (0, now))
        """For each length of cycle: how many calls have repeated it, and since when."""
        self._loop: str | None = None

    def hear(self, entry: Entry, now: float) -> None:
        self.heard = now
        if entry.kind == "call":
            summary = f"{entry.tool}: {shorten(entry.text, 200)}"
            self._open.append(_Call(summary, hash((entry.tool, entry.text)), now))
        elif entry.kind in ("output", "denial") and self._open:
            self._answer(self._open.popleft(), entry.text, now)

    def complaint(self, now: float) -> str | None:
        if now - self.heard >= SILENCE * self._patience:
            return f"The agent was silent for {now - self.heard:.0f} s."
        if now - self._started >= LONGEST_TURN * self._patience:
            return f"The agent gave no result in {now - self._started:.0f} s."
        return self._loop

    def _answer(self, call: _Call, output: str, now: float) -> None:
        identity = hash((call.identity, output))
        for cycle, (length, since) in self._streaks.items():
            if len(self._answered) < cycle or self._answered[-cycle] != identity:
                self._streaks[cycle] = (0, now)
                continue
            self._streaks[cycle] = (length + 1, since)
            polling = now - call.started >= WAITING and now - since < self._patience
            if length + 1 >= cycle * (REPEATS - 1) and not polling:
                self._loop = f"The agent kept repeating a call that gave the same output ({call.summary})."
        self._answered.append(identity)
