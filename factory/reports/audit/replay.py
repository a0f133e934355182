"""Going through the log once: the chain, the views, and the gate's answer at each landing."""

from collections.abc import Callable, Iterable, Iterator

import msgspec

from factory.domain import facts
from factory.domain.errors import BadInput, IntegrityError
from factory.domain.facts import Event
from factory.domain.project import Landing, Project
from factory.reports.audit.ledger import Ledger, Merge
from factory.store import Store
from factory.store.log import Head, Row

BATCH = 5000
"""Events between two writes of the views, which bounds the records that wait in memory."""


class Replay:
    def __init__(self, scratch: Store) -> None:
        self.store = scratch
        self.ledger = Ledger(scratch.connection)
        self.head = self._anchor = Head()

    def run(self, rows: Iterable[Row], progress: Callable[[int], None]) -> None:
        self.store.connection.execute("begin")
        events = self._chained(rows, progress)
        for event in events:
            try:
                self._witness(event, events)
            except (BadInput, ValueError) as error:
                raise IntegrityError(f"event {self.head.seq} makes no sense: {error}") from error
        self.store.views.flush()
        progress(self.head.seq % BATCH)

    def _chained(self, rows: Iterable[Row], progress: Callable[[int], None]) -> Iterator[Event]:
        """Each event that is sound, with the views brought up to it."""
        for row in rows:
            if row.seq != self.head.seq + 1:
                raise IntegrityError(f"event {self.head.seq + 1} is missing from the log")
            try:
                if row.digest(self.head.hash) != row.hash:
                    raise IntegrityError("it does not match its hash: it was altered, replaced or moved")
                self.store.views.apply(event := row.event)
            except (IntegrityError, msgspec.DecodeError, ArithmeticError, LookupError, TypeError, ValueError) as error:
                reason = str(error).removesuffix("; run `factory audit`")
                raise IntegrityError(f"event {row.seq} ({row.kind}) is unsound: {reason}") from error
            self._anchor, self.head = self.head, Head(row.seq, row.hash)
            if row.seq % BATCH == 0:
                self.store.views.flush()
                progress(BATCH)
            yield event

    def _witness(self, event: Event, following: Iterator[Event]) -> None:
        project = event.about.project or ""
        match event.fact:
            case facts.BaseSeen(base):
                self.ledger.first_seen.setdefault(project, base.commit)
            case facts.LandingDecided(landing):
                self._decided(self.store.project(project), landing, following)
            case facts.Landed(str(commit)):
                self.ledger.made(project, commit)
                self.ledger.ended(project, self.head.seq, True)
            case facts.Landed() | facts.LandingAbandoned():
                self.ledger.ended(project, self.head.seq, isinstance(event.fact, facts.Landed))
            case facts.Merged(merge) if not (self.ledger.landed(merge) or self.ledger.is_unlogged(merge)):
                raise IntegrityError(f"event {self.head.seq} has {event.about.task} merged, and no landing did that")
            case facts.Restored(landed=landed):
                self.ledger.restored(landed)

    def _decided(self, project: Project, landing: Landing, following: Iterator[Event]) -> None:
        """The events that follow a decision name its merge commits, one for each task."""
        anchor = str(self._anchor)
        what = f"event {self.head.seq} decides to land {', '.join(landing.tasks)}"
        case = self.store.case(project.id, landing.tasks, landing.tree)
        if refusal := case.refusal():
            raise IntegrityError(f"{what}, which the gate refuses: {refusal}")
        if not project.base or landing.checks != tuple(run.id for run in case.outcome.runs):
            raise IntegrityError(f"{what} on checks other than those that passed on its tree")
        tip = landing.old
        for task, event in zip(case.tasks, following, strict=False):
            if not isinstance(event.fact, facts.Boarded) or event.about != task.about:
                break
            if landing.via and landing.via != (task.pull and task.pull.head):
                raise IntegrityError(f"{what} by merging {landing.via[:12]}, which is not its pull request's head")
            commit = event.fact.merge
            second = landing.via or task.commit or ""  # The tip itself, if the owner has just merged it by hand.
            parents = (tip,) if case.policy.squash or second == tip else (tip, second)
            tree = landing.tree if commit == landing.new else None
            merge = Merge(
                commit, task.id, project.base.name, parents, tree, case.trailers(task, anchor), bool(landing.via)
            )
            self.ledger.decided(project.id, merge)
            tip = commit
        if tip != landing.new:
            raise IntegrityError(f"{what}, and the events after it do not lead to its commit {landing.new[:12]}")
