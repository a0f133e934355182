"""A task's branch on GitHub: pushing to it, and never over what a person pushed."""

from typing import Any

from msgspec.structs import replace

from factory.domain import facts, gate, lifecycle
from factory.domain.errors import Conflict
from factory.domain.plan import queue
from factory.domain.pull import COLLABORATOR, Ci, Pull
from factory.domain.task import Task
from factory.domain.work import FACTORY
from factory.forges.github import text
from factory.forges.github.client import Rejected
from factory.forges.github.shapes import PullRequest
from factory.forges.remote import PUSH_OPTIONS
from factory.git.process import GitError, decode
from factory.host.author import EMAIL
from factory.runs.hosted.link import Link

REWORD = "a commit message would close an issue or skip CI on GitHub; reword it, and leave the files as they are"


class Overtaken(Exception):
    """The task or its branch moved meanwhile. The next pass starts from where it now is."""


class TaskBranch:
    def __init__(self, link: Link, id: str) -> None:
        self._link, self._clone, self._url = link, link.clone, link.settings.repo
        self.task = link.store.task(id)
        self._intent = f"refs/factory/pushing/{id}"
        """Set before each push, so that one whose answer was lost is not taken for a person's."""

    @property
    def pull(self) -> Pull:
        """The time in its name keeps it apart from the branches of another factory, or of an earlier log."""
        return self.task.pull or Pull(f"{self.task.branch}-{int(self.task.created):x}")

    def record(self, *told: facts.Fact, **changes: Any) -> None:
        store, pull = self._link.store, replace(self.pull, **changes)
        if not told and pull == self.pull:
            return
        with store.transaction():
            now = store.task(self.task.id)
            if now.end or now.merge or (now.commit, now.pull) != (self.task.commit, self.task.pull):
                raise Overtaken
            for fact in told:
                if isinstance(fact, facts.Committed):
                    self._clone.set_branch(now.branch, fact.change.commit)
            store.append(now.about, *told, *([facts.PullSeen(pull)] if pull != self.pull else []))
            self.task = store.task(now.id)

    def heed_draft(self, seen: PullRequest) -> None:
        """The factory ends a pull request's first draft. Any later one is a person's way to say "not yet"."""
        if seen.draft and self.pull.undrafted:
            raise Rejected(0, f"{seen.html_url} was made a draft again; mark it ready for review")
        self.record(undrafted=not seen.draft)

    def follow(self) -> None:
        """Take in a person's push. Git is asked, since the API can lag behind the factory's own."""
        ref = f"refs/heads/{self.pull.branch}"
        listed = self._clone.as_owner()("ls-remote", "--", self._url, ref).splitlines()
        head = next((line.partition("\t")[0] for line in listed if line.partition("\t")[2] == ref), None)
        if head == self.pull.head:
            return None
        if head in (None, self._clone.refs(self._intent).get(self._intent)):
            return self.record(head=head, commit=None, ci=Ci())
        head = self._clone.fetch_branch(self._url, self.pull.branch)
        self._clone.keep(f"saved/{self.task.id}/pushed/{head}", head)
        self._clone.keep(self._intent, head)
        nothing_unpushed = self.task.commit == self.pull.commit
        committed = self._committed(head if nothing_unpushed else self._joined(head), COLLABORATOR)
        return self.record(committed, head=head, theirs=head, commit=None, ci=Ci())

    def _joined(self, theirs: str) -> str:
        """Theirs wins a conflict. The coder's commit stays under the factory's saved refs."""
        ours = self.task.commit or ""
        if self._clone.contains(ours, theirs):
            return theirs
        try:
            return self._clone.merge(theirs, ours, f"Merge what was pushed to {self.pull.branch}")
        except Conflict:
            return theirs

    def _committed(self, commit: str, by: str) -> facts.Committed:
        link = self._link
        self._clone.keep(f"saved/{self.task.id}/replaced/{self.task.commit}", self.task.commit or "")
        base = link.fetch_base()  # They may have merged a newer one in.
        change = link.repository.describe(base.commit, commit, link.project.policy.check, self.task.bases)
        return facts.Committed(change, by)

    def push(self) -> None:
        if self.pull.commit == self.task.commit or self.task.hold:
            return
        if self.pull.ci == (unworded := Ci(self.task.commit or "", "red", REWORD)):
            return
        if self.pull.head != self.task.commit:
            self.follow()
        if (theirs := self.pull.theirs) and not self._clone.contains(theirs, self.task.commit or ""):
            self.record(self._committed(self._joined(theirs), FACTORY))
        commit = self.task.commit or ""
        if commit == self.pull.head:
            self._arrived(commit, ready=False)
        elif self._gives_orders(commit):
            self.record(ci=replace(unworded, commit=commit))
        elif self._may_publish(self.task):
            self._send(commit)
            self._arrived(commit, ready=False)

    def _may_publish(self, task: Task) -> bool:
        """What is pushed runs with the repository's secrets.

        So a workflow first needs its approval, and a fork's code all that the gate asks for but CI.
        """
        change, policy = task.change, self._link.project.policy
        if not change or gate.blemishes(task):
            return False
        if self.pull.from_fork:
            return lifecycle.of_task(task, policy).status == "landing"
        workflows = not change.lists_every_path or any(path.startswith(".github/") for path in change.paths)
        return task.is_approved or not (workflows and gate.reasons_to_ask(task, policy))

    def _gives_orders(self, commit: str) -> bool:
        known = [f"^{each}" for each in (self._link.base.commit, self.pull.head) if each]
        messages = self._clone.git.records("log", "-z", "--format=%B", f"--committer={EMAIL}", commit, *known, "--")
        return any(text.gives_orders(decode(message)) for message in messages)

    def update(self) -> None:
        """Merge the base into the pull request. The task keeps its commit, and so its verdicts.

        The tree is the one that the merge queue checks, and the parents make the push a fast-forward.
        """
        link, base, head = self._link, self._link.base, self.pull.head or ""
        if self._clone.contains(base.commit, head):
            return self.record(onto=base.commit)
        try:
            _, tree = link.repository.merge(base.commit, self.task.commit or "", f"Try {self.task.id}")
        except Conflict as conflict:
            return self.record(queue.conflict(self.task, link.project, conflict.paths))
        message = f"Merge {base.name} into {self.pull.branch}"
        merged = self._clone.git("commit-tree", "-p", head, "-p", base.commit, "-m", message, tree)
        self._send(merged)
        return self._arrived(merged, self.pull.ready)

    def _send(self, commit: str) -> None:
        ref = f"refs/heads/{self.pull.branch}"
        lease = f"--force-with-lease={ref}:{self.pull.head or ''}"
        self._clone.keep(self._intent, commit)
        try:
            self._clone.as_owner()("push", *PUSH_OPTIONS, lease, "--", self._url, f"{commit}:{ref}")
        except GitError as error:
            if "stale info" in str(error):
                self.follow()
                raise Overtaken from None
            if "[remote rejected]" in str(error):
                raise Rejected(0, f"GitHub refused its branch: {self._link.redacted(str(error))}") from None
            raise

    def _arrived(self, head: str, ready: bool) -> None:
        base = self._link.base.commit
        self.record(
            head=head,
            commit=self.task.commit,
            onto=base if self._clone.contains(base, head) else None,
            ready=ready,
            since=round(self._link.store.clock(), 3),
            ci=Ci(),
            mergeable="unknown",
        )
