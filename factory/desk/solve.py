"""Taking on a GitHub issue or pull request. By naming it, the owner vouches for its title and its description."""

import re

from factory.desk.desk import Desk
from factory.domain import facts
from factory.domain.config import Config
from factory.domain.errors import BadInput, Refused
from factory.domain.pull import COLLABORATOR, Pull
from factory.domain.task import MAX_TEXT, MAX_TITLE, Brief
from factory.domain.text import shorten
from factory.forges.github.access import Access, SignedInClone
from factory.forges.github.client import Rejected
from factory.forges.github.people import People, open_pull, visible
from factory.forges.github.shapes import Issue, PullRequest
from factory.host.wake import wake
from factory.runs.hosted import issues
from factory.runs.hosted.branch import TaskBranch
from factory.runs.hosted.link import Link

_URL = re.compile(r"https?://(?:www\.)?([^/@\s]+)/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d{1,9})(?:[/?#].*)?", re.ASCII)


def take_on(desk: Desk, url: str, org: str | None = None) -> str:
    """The id of the goal or the task. Asking twice gives the same one."""
    if not (parts := _URL.fullmatch(url.strip())):
        raise BadInput("expected the URL of an issue or a pull request, such as https://github.com/acme/shop/issues/12")
    name, number, org = _project(desk.config, parts[1], parts[2]), int(parts[3]), desk.known_org(org)
    link = Link(desk.store, desk.world, name)
    try:
        issue = link.client.get("issues.get", Issue, issue_number=number)
    except Rejected:
        raise BadInput(f"{parts[2]} has no issue or pull request {number} that the token can see") from None
    if issues.was_transferred(link, number, issue):
        raise Refused(f"that issue was transferred to {issue.html_url}; solve it there")
    if issue.state != "open":
        raise Refused(f"{issue.html_url} is closed; reopen it first")
    desk.adopt_config()
    link.host()
    id = _issue(link, issue, org) if issue.pull_request is None else _pull(desk, link, link.pull_request(number), org)
    wake(desk.home)
    return id


def _project(config: Config, host: str, slug: str) -> str:
    """Only a project's own host is ever called, whatever the URL says."""
    for name, settings in config.projects.items():
        access = Access(settings) if settings.on_github else None
        if access and (access.host, access.slug.lower()) == (host.lower(), slug.lower()):
            return name
    raise BadInput(f"no project is on {host}/{slug}; `factory project add https://{host}/{slug}` adds it")


def _issue(link: Link, issue: Issue, org: str | None) -> str:
    people = People(link.client)
    ours = any(not goal.end for goal in issues.goals_of(link, issue.number))
    if not ours and (url := open_pull(issue, people.timeline(issue))):
        raise Refused(f"{issue.html_url} already has a pull request; `factory solve {url}` takes that through the gate")
    return issues.file(link, issue, people, org)


def _pull(desk: Desk, link: Link, seen: PullRequest, org: str | None) -> str:
    """A fork's branch is a stranger's to change, so it is copied as it is now, and gets a pull request of its own."""
    base = link.repository.fetch()
    if seen.base.ref != base.name:
        raise Refused(f"{seen.html_url} does not target {base.name}, the project's base")
    head = SignedInClone(link.clone.path, link.client.access).fetch_pull(seen.number)
    change = link.repository.describe(base.commit, head, link.settings.check)
    if change.tree == change.fork_tree:
        raise Refused(f"{seen.html_url} changes nothing that {base.name} lacks")
    title = " ".join(link.redacted(visible(seen.title)).split())[:MAX_TITLE] or f"Pull request {seen.number}"
    origin = f"From {seen.html_url}"
    brief = Brief(title, f"{shorten(link.redacted(visible(seen.body)), MAX_TEXT // 2)}\n\n{origin}".strip())
    with desk.writing() as store:
        for task in link.open_tasks():
            if task.brief.spec.endswith(origin) or (task.pull and task.pull.number == seen.number):
                return task.id
        task = store.task(desk.add_task(link.name, brief, org=org))
        link.clone.set_branch(task.branch, head)
        store.append(task.about, facts.Committed(change, COLLABORATOR))
        if seen.head.repo and seen.base.repo and seen.head.repo.full_name == seen.base.repo.full_name:
            pull = Pull(seen.head.ref, seen.number, seen.html_url, head, theirs=head, undrafted=not seen.draft)
            store.append(task.about, facts.PullSeen(pull))
        else:
            TaskBranch(link, task.id).record(from_fork=True)
    return task.id
