"""Walking one base branch, and matching it with the ledger in both directions."""

from collections.abc import Collection

from factory.domain.errors import IntegrityError
from factory.domain.landing import LOG, TASK
from factory.git.clone import Commit
from factory.reports.audit.ledger import Ledger, Merge
from factory.reports.audit.report import Branch, History


class Walk:
    def __init__(self, ledger: Ledger, project: str, branch: Branch, excused: Collection[str]) -> None:
        self._ledger, self._project, self._branch, self._excused = ledger, project, branch, tuple(excused)
        self._where = f"{project}'s {branch.name}"
        self.history = History(branch.name)

    def verify(self, before_fetch: int) -> None:
        first_seen = self._ledger.first_seen.get(self._project)
        before_log, excused = first_seen is None, False
        under_way = self._ledger.under_way(self._project)
        for commit in self._branch.commits:
            before_log = before_log or commit.commit == first_seen
            excused = excused or commit.commit.startswith(self._excused)
            merge = self._ledger.tick_off(commit.commit)
            if not merge and under_way and commit.trailers.get(LOG) == under_way.trailers[LOG]:
                merge = under_way
            if merge and merge.by_forge and commit.commit.startswith(self._excused):
                self.history.excused.add(commit.commit, commit.subject)
            elif merge:
                self._match(commit, merge)
            elif TASK in commit.trailers or LOG in commit.trailers:
                self._unknown(commit, before_log, excused)
            else:
                self.history.owner.add(commit.commit, commit.subject)
        for merge in self._ledger.unseen(self._project, before_fetch):
            self._missing(merge)

    def _match(self, commit: Commit, merge: Merge) -> None:
        what = f"commit {commit.commit[:12]} ({merge.task}) on {self._where}"
        if (anchor := commit.trailers.get(LOG)) != merge.trailers[LOG]:
            raise IntegrityError(
                f"{what} pins the log at event {anchor}, where it now reads {merge.trailers[LOG]}: it was rewritten"
            )
        ours = (key for key in commit.trailers if key.startswith("Factory-") or not merge.by_forge)
        for key in sorted({*merge.trailers, *ours}):
            if (stated := commit.trailers.get(key)) != (logged := merge.trailers.get(key)):
                raise IntegrityError(f"{what} says `{key}: {stated}`, and the log says {logged}")
        if commit.parents != merge.parents and len(merge.parents) == 1:
            raise IntegrityError(f"{what} is not a squash onto {merge.parents[0][:12]}, where it was checked")
        if commit.parents != merge.parents:
            raise IntegrityError(f"{what} is not the merge of the approved commit {merge.parents[1][:12]} and the base")
        if merge.tree not in (None, commit.tree):
            raise IntegrityError(f"{what} has the tree {commit.tree}, and the check passed on {merge.tree}")
        if self._ledger.landed(commit.commit) is False:
            raise IntegrityError(f"{what} is of a landing that the log says was abandoned")
        self.history.verified += 1

    def _unknown(self, commit: Commit, before_log: bool, excused: bool) -> None:
        what = f"commit {commit.commit[:12]} on {self._where}"
        if self._ledger.is_unlogged(commit.commit):
            self.history.unlogged.add(commit.commit, commit.subject)
        elif excused:
            self.history.excused.add(commit.commit, commit.subject)
        elif len(commit.parents) == 2 and self._branch.built_here(commit.parents[1]):
            raise IntegrityError(f"{what} was built by this factory, and the log has lost it: it was cut or rewritten")
        elif before_log:
            self.history.inherited.add(commit.commit, commit.subject)
        else:
            raise IntegrityError(f"{what} has the factory's trailers, and the log has no such landing")

    def _missing(self, merge: Merge) -> None:
        if commit := self._branch.merged_in(merge.commit):
            self._match(commit, merge)
        elif merge.commit.startswith(self._excused):
            self.history.excused.add(merge.commit, f"{merge.task} is gone from the base")
        elif merge.base == self._branch.name:  # Otherwise the project has since been given another base.
            raise IntegrityError(
                f"{merge.task} landed as {merge.commit[:12]}, which {self._where} no longer holds:"
                " the branch was reset or rewritten"
            )
