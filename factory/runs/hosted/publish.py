"""From the log onto one pull request. Every write can be repeated, or is looked for first."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from factory.domain import gate, lifecycle
from factory.domain.project import Policy
from factory.domain.pull import Ci
from factory.domain.task import Task, VerdictRole
from factory.forges.github import text
from factory.forges.github.client import Rejected
from factory.forges.github.memory import Memo
from factory.forges.github.people import People
from factory.forges.github.rules import OURS
from factory.forges.github.shapes import Comment, PullRequest
from factory.runs.hosted.branch import TaskBranch
from factory.runs.hosted.link import Link

GATE = f"{OURS}gate"
_ROLES: tuple[VerdictRole, ...] = ("reviewer", "qa", "judge")
_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"


def open_pull(link: Link, branch: TaskBranch) -> None:
    if branch.pull.number or branch.task.hold:
        return
    head = f"{link.client.access.owner}:{branch.pull.branch}"
    found = link.client.get("pulls.list", list[PullRequest], head=head, state="all")
    opened = found[0] if found else _create(link, branch.task, branch.pull.branch)
    branch.record(number=opened.number, url=opened.html_url)


def _create(link: Link, task: Task, head: str) -> PullRequest:
    title, body = _description(link, task)
    fields = {"title": title, "body": body, "head": head, "base": link.base.name}
    try:
        opened = link.client.write("pulls.create", PullRequest, draft=True, **fields)
    except Rejected as refusal:
        if "draft" not in str(refusal).lower():  # Some plans have no drafts in private repositories.
            raise
        opened = link.client.write("pulls.create", PullRequest, **fields)
    link.memo(task).written["description"] = _digest(title + body)
    return opened


def _description(link: Link, task: Task) -> tuple[str, str]:
    issue = link.store.goal(task.goal).issue if task.goal else None
    return link.writer.title(task), link.writer.description(task, link.project.policy, issue)


def mark_ready(link: Link, branch: TaskBranch) -> None:
    """Leaving the draft can start more CI, so the wait for it begins again."""
    task, pull, policy = branch.task, branch.pull, link.project.policy
    if pull.ready or not pull.number or pull.commit != task.commit:
        return
    if any(gate.missing_passes(task, policy, role) for role in _ROLES):
        return
    branch.heed_draft(seen := link.pull_request(pull.number))
    if seen.draft:
        link.client.mutate(_READY, id=seen.node_id)
    branch.record(ready=True, undrafted=True, since=round(link.store.clock(), 3), ci=Ci())


def show(link: Link, task: Task, people: People) -> None:
    if not (pull := task.pull) or not pull.number:
        return
    client, memo, policy = link.client, link.memo(task), link.project.policy
    for context, state, words in _statuses(task, policy):
        key = f"{pull.head} {context}"
        if memo.written.get(key) != state and (state != "pending" or context == GATE or key in memo.written):
            fields = {"state": state, "context": context, "description": words}
            client.write("repos.create_commit_status", dict[str, Any], sha=pull.head, **fields)
            memo.written[key], memo.gate_written = state, link.store.clock()
    if _is_ours(task):
        title, body = _description(link, task)
        update = partial(client.write, "pulls.update", PullRequest, pull_number=pull.number, title=title, body=body)
        _once(memo, "description", title + body, update)
    verdicts = link.writer.verdicts(task, policy)
    _once(memo, "comment", verdicts, lambda: _comment(link, task, pull.number, verdicts, people))


def _statuses(task: Task, policy: Policy) -> Iterator[tuple[str, str, str]]:
    """In the factory's words only. The gate comes last, since protection may be waiting for it."""
    failed = {verdict.role for verdict in gate.fails(task)}
    for role in _ROLES if task.pull and task.pull.commit == task.commit else ():
        passed = not gate.missing_passes(task, policy, role)
        state = "failure" if role in failed else "success" if passed else "pending"
        yield f"{OURS}{role}", state, f"factory why {task.id}"
    if gate.admits(task, policy):
        yield GATE, "success", "Every condition is met"
    elif task.end or lifecycle.setback(task, policy):
        yield GATE, "failure", f"Not admitted: factory why {task.id}"
    else:
        yield GATE, "pending", f"Not yet admitted: factory why {task.id}"


def _comment(link: Link, task: Task, number: int, body: str, people: People) -> None:
    memo = link.memo(task)
    if memo.comment is None and (found := people.own_comment(number, text.mark(task))):
        memo.comment = found.id
    if memo.comment is not None:
        try:
            link.client.write("issues.update_comment", Comment, comment_id=memo.comment, body=body)
            return
        except Rejected as refusal:
            if refusal.status != 404:
                raise
            memo.comment = None
    memo.comment = link.client.write("issues.create_comment", Comment, issue_number=number, body=body).id


def close(link: Link, task: Task, people: People) -> None:
    """GitHub itself marks a pull request merged once the base holds its head, which a squash never does."""
    if not (pull := task.pull) or not pull.number:
        return
    show(link, task, people)
    unmarked = task.end == "merged" and not link.clone.contains(pull.head or "", link.base.commit)
    if (unmarked or (task.end == "cancelled" and _is_ours(task))) and link.pull_request(pull.number).state == "open":
        link.client.write("pulls.update", PullRequest, pull_number=pull.number, state="closed")
    link.forget(task)


def _is_ours(task: Task) -> bool:
    """Someone else's pull request keeps its own words, and stays open if its task is cancelled."""
    return bool(task.pull and task.pull.branch.startswith(f"{task.branch}-"))


def _once(memo: Memo, key: str, content: str, write: Callable[[], object]) -> None:
    if memo.written.get(key) != (digest := _digest(content)):
        memo.written.pop(key, None)  # If the answer is lost, what GitHub shows is unknown.
        write()
        memo.written[key] = digest


def _digest(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:16]
