"""Carrying out a decided landing on GitHub, by a push or through the API, after one last look."""

from typing import Any

from factory.domain import facts
from factory.domain.errors import FactoryError
from factory.domain.landing import LOG
from factory.domain.project import Landing
from factory.domain.task import Task
from factory.domain.work import About
from factory.forges.github import checks
from factory.forges.github.client import Rejected
from factory.forges.github.people import People
from factory.forges.github.shapes import PullRequest
from factory.runs import landing as landings
from factory.runs.hosted.link import Link
from factory.runs.hosted.news import MERGEABLE


def settle(link: Link) -> None:
    """Safe to repeat after a crash or a lost answer: it starts by asking whether the landing has happened."""
    landing = landings.pending(link.store, link.name)
    link.host()
    with link.remembering():
        if landing and landing.via:
            _merge(link, landing, link.store.replay_task(landing.tasks[0]))
        elif landing and not link.repository.has_landed(landing.new) and not _is_as_decided(link, landing):
            _abandon(link, landing)
        else:
            landings.settle(link.store, link.repository, link.name)


def _abandon(link: Link, landing: Landing, obstacle: str | None = None) -> None:
    """The next sync reads these pull requests afresh, and logs whatever has changed."""
    for id in landing.tasks:
        link.memo(link.store.task(id)).read = 0
    landings.finish(link.store, link.name, landing, facts.LandingAbandoned(obstacle))


def _is_as_decided(link: Link, landing: Landing) -> bool:
    """Polling leaves a gap, in which someone may have objected, pushed, or changed the protection."""
    rules, people = link.rules(branch := link.branch()), People(link.client)
    if branch.commit.sha != landing.old or rules.obstacle or (rules.way == "merge") != bool(landing.via):
        return False
    for task in map(link.store.replay_task, landing.tasks):
        if not (pull := task.pull) or not pull.number or not pull.head:
            return False
        seen, jobs = link.pull_request(pull.number), checks.read(link.client, pull.head)
        if seen.draft or (seen.state, seen.head.sha, seen.base.ref) != ("open", pull.head, link.base.name):
            return False
        if jobs.failed or jobs.unfinished or rules.required - jobs.names:
            return False
        if landing.via and seen.mergeable_state not in MERGEABLE:
            return False
        if people.comments(pull.number, set(task.heard), link.memo(task).ignored):
            return False
    return True


def _merge(link: Link, landing: Landing, task: Task) -> None:
    assert task.pull
    number = task.pull.number
    if (seen := link.pull_request(number)).merged:
        return _verify(link, landing, number, _merge_commit(seen))
    if not _is_as_decided(link, landing):
        return _unless_merged(link, landing, number, None)
    title, _, message = link.clone.git("log", "-1", "--format=%B", landing.new, "--").partition("\n\n")
    method = "merge" if len(next(link.clone.first_parents(landing.new)).parents) > 1 else "squash"
    fields = {"sha": landing.via, "merge_method": method, "commit_title": title, "commit_message": message}
    try:
        made = link.client.write("pulls.merge", dict[str, Any], pull_number=number, **fields)
    except Rejected as refusal:
        if "already in progress" in str(refusal):
            raise
        moved = refusal.status == 409 or "was modified" in str(refusal)
        return _unless_merged(link, landing, number, None if moved else str(refusal))
    return _verify(link, landing, number, made["sha"])


def _unless_merged(link: Link, landing: Landing, number: int, obstacle: str | None) -> None:
    """An earlier try, whose answer was lost, may have gone through only now."""
    if (seen := link.pull_request(number)).merged:
        return _verify(link, landing, number, _merge_commit(seen))
    return _abandon(link, landing, obstacle)


def _merge_commit(seen: PullRequest) -> str:
    if not seen.merge_commit_sha:
        raise FactoryError(f"GitHub does not yet say what {seen.html_url} merged as.")
    return seen.merge_commit_sha


def _verify(link: Link, landing: Landing, number: int, commit: str) -> None:
    """The API cannot pin the base, so what it made is compared with what was checked."""
    store, clone, base = link.store, link.clone, link.repository.fetch()
    built = next(clone.first_parents(landing.new))
    made = next(clone.first_parents(commit)) if clone.contains(commit, base.commit) else None
    if made and made.trailers.get(LOG) != built.trailers[LOG]:
        return _abandon(link, landing)  # A person merged it first, and the next sync records that as theirs.
    if not made and link.pull_request(number).base.ref != base.name:
        return _abandon(link, landing)  # It went into another branch, for which the next sync cancels it.
    parents = (landing.old, landing.via)[: len(built.parents)]
    with store.transaction():
        landings.finish(store, link.name, landing, facts.Landed(commit))
        if not made or (made.tree, made.parents) != (landing.tree, parents):
            reason = (
                f"GitHub merged {landing.tasks[0]} as {commit[:12]}, which is not what was checked; inspect {base.name}"
            )
            store.append(link.about, facts.BaseSeen(base))
            store.append(About(), facts.Frozen(reason), facts.Noticed(link.name, reason, "factory unfreeze"))
    return None
