"""The one source of chance and time, and the instants at which a process may die or be overtaken."""

import random
from collections import Counter

START = 1_800_000_000.0
FAULTS = {
    # The highest chance of each, whenever it has the opportunity.
    "crash": 0.015,
    "overtaking": 0.06,
    "double spawn": 0.2,
    "failed spawn": 0.05,
    "hang": 0.04,
    "hung chore": 0.04,
    "late result": 0.5,
    "duplicate result": 0.2,
    "broken run": 0.1,
    "usage limit": 0.08,
    "busy machine": 0.2,
    "time leap": 0.1,
    "moved base": 0.25,
    "rewound base": 0.08,
    "red base": 0.06,
    "dirty checkout": 0.1,
    "forge outage": 0.1,
    "refused push": 0.3,
    "lost answer": 0.4,
    "flaky check": 0.2,
    "hollow check": 0.1,
    "meddling": 0.6,
    "last-moment meddling": 0.7,
    "bad code": 0.8,
    "idle coder": 0.25,
    "dispute": 0.7,
    "objection": 0.3,
    "invalid result": 0.08,
    "blocked": 0.15,
    "extravagance": 0.4,
}
OF_AGENTS = ("bad code", "idle coder", "dispute", "objection", "invalid result", "blocked", "extravagance")
LASTING = (
    *OF_AGENTS,
    "failed spawn",
    "hang",
    "broken run",
    "usage limit",
    "forge outage",
    "refused push",
    "flaky check",
)


class Crash(BaseException):
    """SIGKILL: no handler in the product sees it."""


class Violation(AssertionError):
    """A promise was broken."""


def require(holds, promise):
    if not holds:
        raise Violation(promise)


class Chaos(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.now = START
        # Each seed has only some of the faults: with all at once, little would get as far as the gate.
        self.rates = {fault: most * self.choice((0, 0, 0.1, 0.3, 1)) for fault, most in FAULTS.items()}
        self.seen = Counter()
        self.story = []
        self.actors = []
        """Who is running: the last, having overtaken each of those before it."""
        self.overtake = lambda: None

    def tell(self, what):
        self.story.append((self.now - START, len(self.actors), what))

    def strikes(self, fault):
        if not self.rates.get(fault) or self.random() >= self.rates[fault]:
            return False
        self.seen[fault] += 1
        self.tell(f"! {fault}")
        return True

    def calm(self, but=()):
        self.rates = {fault: self.rates[fault] for fault in but}

    def run(self, actor, step):
        """Let an actor take a step, and say whether it survived."""
        self.actors.append(actor)
        try:
            step()
        except Crash:
            return False
        finally:
            self.actors.pop()
        return True

    def instant(self, locked=False):
        """Here the running actor may be killed and, unless it has the log locked, others may act."""
        if not self.actors or not self.actors[-1].mortal:
            return
        if not locked and len(self.actors) < 3 and self.strikes("overtaking"):
            self.overtake()
        if not self.actors[-1].alive or self.strikes("crash"):
            raise Crash


class Actor:
    def __init__(self, mortal=True):
        self.mortal, self.alive = mortal, True
