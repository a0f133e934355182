"""Issues in, as goals, and closed with the result."""

from factory.domain import facts
from factory.domain.goal import Goal
from factory.domain.work import About
from factory.forges.github import text
from factory.forges.github.people import People, open_pull
from factory.forges.github.rules import repository
from factory.forges.github.shapes import Comment, Issue
from factory.runs.hosted.link import Link


def goals_of(link: Link, number: int) -> list[Goal]:
    return link.store.views.where(Goal, "project = ? and json_extract(record, '$.issue') = ?", link.name, number)


def was_transferred(link: Link, number: int, found: Issue) -> bool:
    """Asked for that number, the API follows a transfer. In its new repository the issue may even have the same one."""
    return found.number != number or f"/{repository(link.client).full_name}/" not in found.html_url


def file(link: Link, issue: Issue, people: People, org: str | None = None) -> str:
    """The goal that is open for the issue, which is a new one if there was none."""
    store, request = link.store, link.redacted(people.request(issue))
    with store.transaction():
        if under_way := [goal.id for goal in goals_of(link, issue.number) if not goal.end]:
            return under_way[0]
        store.append(About(link.name, id := store.next_id("goal")), facts.Requested(request, org, issue=issue.number))
    return id


def take_labelled(link: Link, people: People) -> None:
    """An issue is taken by its label once. One that is passed over is not read again until it changes."""
    if not (label := link.settings.label):
        return
    listed = link.client.pages("issues.list_for_repo", list[Issue], labels=label, state="open", direction="asc")
    issues = [issue for issue in listed if issue.pull_request is None]
    passed = link.memory.issues = {each.number: link.memory.issues.get(each.number, 0) for each in issues}
    for issue in issues:
        if passed[issue.number] != issue.updated_at.timestamp() and not goals_of(link, issue.number):
            _consider(link, issue, label, people, tell=not passed[issue.number])
        passed[issue.number] = issue.updated_at.timestamp()


def _consider(link: Link, issue: Issue, label: str, people: People, tell: bool) -> None:
    timeline = people.timeline(issue)
    if open_pull(issue, timeline):
        return
    if not (doubt := people.doubt(issue, timeline, label)):
        file(link, issue, people)
    elif tell:
        notice = facts.Noticed(
            link.name, f"{issue.html_url} was passed over: {doubt}", f"factory solve {issue.html_url}"
        )
        link.store.append(link.about, notice)


def close(link: Link, goal: Goal, people: People) -> None:
    if goal.end != "done" or not goal.issue:
        return
    if not people.own_comment(goal.issue, text.mark(goal)):
        body = link.writer.result(goal, [link.store.task(id) for id in goal.tasks])
        link.client.write("issues.create_comment", Comment, issue_number=goal.issue, body=body)
    if link.client.get("issues.get", Issue, issue_number=goal.issue).state == "open":
        link.client.write("issues.update", Issue, issue_number=goal.issue, state="closed", state_reason="completed")
