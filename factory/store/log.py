"""Events as rows: each one's hash covers its content and the hash before it."""

import hashlib
from typing import Any, NamedTuple

import msgspec

from factory.domain.errors import IntegrityError
from factory.domain.facts import KINDS, Event
from factory.domain.work import About
from factory.store.format import Damaged

GENESIS = "0" * 64
COLUMNS = "seq, at, kind, project, goal, task, run, body, hash"


class Head(NamedTuple):
    seq: int = 0
    hash: str = GENESIS

    def __str__(self) -> str:
        return f"{self.seq} {self.hash}"


class Row(NamedTuple):
    seq: int
    at: float
    kind: str
    project: str | None
    goal: str | None
    task: str | None
    run: str | None
    body: str
    hash: str = ""

    @classmethod
    def after(cls, head: Head, event: Event) -> "Row":
        row = cls(head.seq + 1, event.at, event.fact.kind, *event.about, msgspec.json.encode(event.fact).decode())
        return row._replace(hash=row.digest(head.hash))

    def digest(self, previous: str) -> str:
        """SHA-256 of these lines: the previous hash, then each column, with the time in whole milliseconds."""
        about = (each or "" for each in (self.project, self.goal, self.task, self.run))
        lines = (previous, str(self.seq), str(round(self.at * 1000)), self.kind, *about, self.body)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()

    def verified(self, previous: str) -> Event:
        if self.digest(previous) != self.hash:
            raise IntegrityError(f"event {self.seq} does not match its hash; run `factory audit`")
        return self.event

    @property
    def event(self) -> Event:
        if self.kind not in KINDS:
            raise Damaged(f"event {self.seq} is of a kind that this version does not know")
        return Event(self.at, About(self.project, self.goal, self.task, self.run), self.decoded(KINDS[self.kind]))

    def decoded(self, shape: Any = Any) -> Any:
        """The body, by default as plain data."""
        try:
            return msgspec.json.decode(self.body, type=shape)
        except (msgspec.DecodeError, TypeError) as error:
            raise Damaged(f"event {self.seq}: {error}") from error
