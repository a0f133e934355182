"""From one pull request into the log: what people did to it, and what CI and protection make of it."""

from collections.abc import Iterator

from msgspec.structs import replace

from factory.domain import facts, gate
from factory.domain.plan import pulls
from factory.domain.pull import COLLABORATOR, Ci
from factory.domain.task import MAX_TEXT
from factory.forges.github import checks
from factory.forges.github.client import Rejected
from factory.forges.github.people import People
from factory.forges.github.rules import Rules
from factory.forges.github.shapes import Issue, PullRequest
from factory.runs.hosted.branch import TaskBranch
from factory.runs.hosted.link import Link

MERGEABLE = ("clean", "unstable", "has_hooks")
YOUNG = 300
"""Seconds for which new CI is read on every pass."""
SETTLE, SILENCE = 20, 120
"""Seconds for all of a commit's jobs to appear, and for the first one to, in a repository that has CI."""
STATUS_LAG = 10


class News:
    def __init__(self, link: Link, branch: TaskBranch, people: People) -> None:
        self._link, self._branch, self._people = link, branch, people

    def read(self) -> bool:
        """False if the pull request has ended."""
        branch = self._branch
        seen = self._link.pull_request(branch.pull.number)
        if seen.state != "open":
            branch.record(self._ending(seen))
            return False
        if seen.head.sha != branch.pull.head:
            branch.follow()
        self._hear(seen.number)
        if seen.base.ref != (base := self._link.base.name):
            raise Rejected(0, f"{seen.html_url} no longer targets {base}; change it back")
        branch.heed_draft(seen)
        return True

    def _ending(self, seen: PullRequest) -> facts.Fact:
        if seen.merged:
            base = self._link.fetch_base()  # What follows the task must start from a base that holds it.
            by = seen.merged_by.login if seen.merged_by else "someone"
            if seen.base.ref == base.name:
                return facts.MergedOutside(by, seen.merge_commit_sha or "")
            return facts.Cancelled(COLLABORATOR, f"{by} merged {seen.html_url} into {seen.base.ref}, not {base.name}")
        closer = self._link.client.get("issues.get", Issue, issue_number=seen.number).closed_by
        return facts.Cancelled(COLLABORATOR, f"{closer.login if closer else 'someone'} closed {seen.html_url}")

    def _hear(self, number: int) -> None:
        task = self._branch.task
        comments = self._people.comments(number, set(task.heard), self._link.memo(task).ignored)
        batches = _batches({id: self._link.redacted(text) for id, text in comments.items()})
        self._branch.record(*(facts.Commented(tuple(batch), "\n\n".join(batch.values())) for batch in batches))

    @property
    def _age(self) -> float:
        return self._link.store.clock() - max(self._branch.pull.since, self._branch.task.retried)

    @property
    def _overdue(self) -> bool:
        return self._branch.pull.ready and self._age > 60 * self._link.settings.ci_minutes

    def ci_is_due(self) -> bool:
        ci = gate.current_ci(self._branch.task)
        return not ci or (ci.state == "pending" and (self._age < YOUNG or self._overdue))

    def is_awaited(self) -> bool:
        pull = self._branch.pull
        unknown = self._link.project.hosting.way == "merge" and pull.mergeable == "unknown"
        return pull.ready and self._age < YOUNG and (pull.ci.state == "pending" or unknown)

    def read_ci(self, rules: Rules, expected: bool) -> None:
        link, task, pull = self._link, self._branch.task, self._branch.pull
        if pull.commit != task.commit or not pull.head:
            return
        jobs = checks.read(link.client, pull.head)
        ci = self._failure(jobs) if jobs.failed else self._progress(jobs, rules, expected)
        excused = ci.state == "inherited" and pulls.waits_for_repair(task, link.project, link.repair_was_cancelled())
        if ci.state in ("pending", "inherited") and self._overdue and not excused:
            ci = Ci(state="late", detail=f"after {link.settings.ci_minutes:g} minutes (ci_minutes), {ci.detail}")
        ci = replace(ci, commit=task.commit or "", detail=link.redacted(ci.detail))
        if ci.state != "red":
            self._branch.record(ci=ci)
        elif (pull.ci.commit, pull.ci.state) != (ci.commit, "red"):  # Its logs are fetched once.
            self._branch.record(ci=replace(ci, log=link.redacted(checks.logs(link.client, jobs))))

    def _failure(self, jobs: checks.Jobs) -> Ci:
        link, failed = self._link, checks.listing(jobs.failed)
        fork = link.clone.fork(link.base.commit, self._branch.pull.head or "")
        if self._branch.task.id != link.project.hosting.repair and jobs.failed <= checks.read(link.client, fork).failed:
            return Ci(state="inherited", detail=f"{failed} failed on its base too")
        return Ci(state="red", detail=f"{failed} failed")

    def _progress(self, jobs: checks.Jobs, rules: Rules, expected: bool) -> Ci:
        """The words do not change as jobs finish, or each would be an event."""
        if not self._branch.pull.ready:
            return Ci(detail="it is a draft, for which jobs may be skipped")
        if absent := rules.required - jobs.names:
            return Ci(detail=f"the required {checks.listing(absent)} has not appeared")
        if jobs.unfinished or self._more_may_come(jobs, expected):
            return Ci(detail=f"{checks.listing(jobs.unfinished) if self._overdue else 'it'} has not finished")
        return Ci(state="green", detail=f"{checks.listing(jobs.names)} passed" if jobs.all else "no job ran")

    def _more_may_come(self, jobs: checks.Jobs, expected: bool) -> bool:
        link, pull = self._link, self._branch.pull
        age = link.store.clock() - pull.since
        if (jobs.all and age < SETTLE) or (not jobs.all and expected and age < SILENCE):
            return True
        return pull.ci.state != "green" and checks.has_more_to_start(link.client, pull.head or "")

    def read_mergeable(self, again: bool) -> None:
        """Asked once `factory/gate` is green, since that may be what protection was waiting for."""
        link, task, pull = self._link, self._branch.task, self._branch.pull
        if not gate.admits(task, link.project.policy):
            return self._branch.record(mergeable="unknown")
        current = pull.onto == link.base.commit
        if not again and (pull.mergeable != "unknown" or not current):
            return None
        state = link.pull_request(pull.number).mergeable_state
        settled = link.store.clock() - link.memo(task).gate_written >= STATUS_LAG
        if state in MERGEABLE:
            return self._branch.record(mergeable="yes")
        blocked = (state == "blocked" and settled) or (current and self._overdue)
        return self._branch.record(mergeable="blocked" if blocked else "unknown")


def _batches(comments: dict[str, str]) -> Iterator[dict[str, str]]:
    """Each is small enough for one event."""
    batch: dict[str, str] = {}
    size = 0
    for id, text in comments.items():
        if batch and size + len(text) > MAX_TEXT:
            yield batch
            batch, size = {}, 0
        batch[id] = text
        size += len(text)
    if batch:
        yield batch
