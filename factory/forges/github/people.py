"""What people wrote on GitHub. Only those who could push to the repository are listened to."""

import re
from collections.abc import Container, Iterator
from datetime import timedelta

from factory.domain.task import MAX_TEXT
from factory.domain.text import plain, shorten
from factory.forges.github.client import Client, Rejected
from factory.forges.github.shapes import Comment, Happening, Issue, Permission, User
from factory.forges.github.text import MARK

MAX_COMMENT = 10_000
_SAME_MOMENT = timedelta(seconds=2)


class People:
    """Made afresh for each look, so that someone who has lost their access is no longer heard."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._trusted: dict[str, bool] = {}

    def trusts(self, user: User | None) -> bool:
        """`author_association` would not do: a member or a collaborator may have only read access."""
        if not user or user.type != "User":
            return False
        if user.login not in self._trusted:
            self._trusted[user.login] = self._permission(user.login) in ("admin", "write")
        return self._trusted[user.login]

    def _permission(self, login: str) -> str:
        try:
            return self._client.get("repos.get_collaborator_permission_level", Permission, username=login).permission
        except Rejected:
            return "none"

    def conversation(self, number: int) -> list[Comment]:
        return self._client.pages("issues.list_comments", list[Comment], issue_number=number)

    def own_comment(self, number: int, mark: str) -> Comment | None:
        """Anyone can copy the mark, so the author counts too."""
        marked = (comment for comment in self.conversation(number) if comment.body.startswith(mark))
        return next(
            (each for each in marked if each.user and (each.user.type == "Bot" or self.trusts(each.user))), None
        )

    def comments(self, number: int, heard: Container[str], ignored: set[str]) -> dict[str, str]:
        """A pull request's new, trusted comments by id. The others are added to `ignored`."""
        found = {}
        for id, comment in self._on_pull(number):
            if id in heard or id in ignored:
                continue
            if text := self._words(comment):
                found[id] = text
            else:
                ignored.add(id)
        return found

    def _on_pull(self, number: int) -> Iterator[tuple[str, Comment]]:
        yield from ((f"c{each.id}", each) for each in self.conversation(number))
        reviews = self._client.pages("pulls.list_reviews", list[Comment], pull_number=number)
        drafts = {review.id for review in reviews if review.state == "PENDING"}
        yield from ((f"r{each.id}", each) for each in reviews if each.state in ("COMMENTED", "CHANGES_REQUESTED"))
        on_lines = self._client.pages("pulls.list_review_comments", list[Comment], pull_number=number)
        yield from ((f"l{each.id}", each) for each in on_lines if each.pull_request_review_id not in drafts)

    def _words(self, comment: Comment) -> str:
        text = visible(comment.body) or ("I request changes." if comment.state == "CHANGES_REQUESTED" else "")
        if not text or comment.body.startswith(MARK) or not comment.user or not self.trusts(comment.user):
            return ""
        place = f" on {plain(comment.path)}" + (f":{comment.line}" if comment.line else "") if comment.path else ""
        return f"{comment.user.login}{place}: {shorten(text, MAX_COMMENT)}"

    def request(self, issue: Issue) -> str:
        said = filter(None, map(self._words, self.conversation(issue.number)))
        parts = (visible(issue.title), visible(issue.body), *said, f"From {issue.html_url}")
        return shorten("\n\n".join(filter(None, parts)), MAX_TEXT)

    def timeline(self, issue: Issue) -> list[Happening]:
        return self._client.pages("issues.list_events_for_timeline", list[Happening], issue_number=issue.number)

    def doubt(self, issue: Issue, timeline: list[Happening], label: str) -> str:
        """Why the label does not vouch for the issue's text, if it does not."""
        labellings = [h for h in timeline if h.event == "labeled" and h.label and h.label.name.lower() == label.lower()]
        if not labellings or not self.trusts(labellings[-1].actor) or not (at := labellings[-1].created_at):
            return "whoever labelled it has no write access"
        if issue.updated_at > at + _SAME_MOMENT and not self.trusts(issue.user):
            return "its author has no write access, and may have edited it since it was labelled"
        return ""


def open_pull(issue: Issue, timeline: list[Happening]) -> str | None:
    """The URL of an open pull request, in the same repository, that refers to the issue."""
    here = issue.html_url.rpartition("/issues/")[0] + "/"
    sources = (each.source.issue for each in timeline if each.source and each.source.issue)
    pulls = (each.html_url for each in sources if each.pull_request is not None and each.state == "open")
    return next((url for url in pulls if url.startswith(here)), None)


def visible(markdown: str | None) -> str:
    """Without HTML comments, which whoever vouched for the text did not see."""
    return plain(re.sub(r"(?s)<!--.*?(-->|\Z)", "", markdown or "")).strip()
