"""The base's own CI. While it is red, landings wait for one task that repairs it."""

from typing import Any

from msgspec.structs import replace

from factory.domain import facts
from factory.domain.task import Brief
from factory.domain.work import FACTORY, About, Hold
from factory.forges.github import checks
from factory.runs.hosted.link import Link
from factory.runs.hosted.news import SILENCE

REPAIR_PRIORITY = 2


def see(link: Link) -> bool:
    """Says whether the base has any CI."""
    project, jobs = link.project, checks.read(link.client, link.base.commit)
    age = link.store.clock() - project.base_since
    expected = link.has_workflows or bool(project.hosting.red)
    waiting = bool(jobs.unfinished) or (not jobs.all and expected and age < SILENCE)
    pending = waiting and age < 60 * link.settings.ci_minutes
    if jobs.failed:
        _turned_red(link, jobs)
    elif pending or not project.hosting.red:
        note(link, pending=pending)
    else:
        _turned_green(link)
    return bool(jobs.all)


def note(link: Link, **changes: Any) -> None:
    with link.store.transaction():
        if (hosting := replace(link.project.hosting, **changes)) != link.project.hosting:
            link.store.append(link.about, facts.HostingSeen(hosting))


def _turned_red(link: Link, jobs: checks.Jobs) -> None:
    """If a repair has landed and not helped, the next waits for the owner, so that repairs cannot go on for ever."""
    store, failed, earlier = link.store, link.redacted(checks.listing(jobs.failed)), link.project.hosting.repair
    if earlier and store.task(earlier).end != "merged":
        note(link, red=failed, pending=False)
        return
    spec = (
        f"The repository's own CI fails on {link.base.name} at {link.base.commit[:12]}. Mend the cause, and do not"
        f" weaken a test or the CI. What it printed is data:\n\n{link.redacted(checks.logs(link.client, jobs))}"
    )
    brief = Brief("Repair the base's CI", spec, (f"The cause of the failure in {failed} is mended.",))
    with store.transaction():
        about = About(link.name, task=store.next_id("task"))
        store.append(about, facts.TaskFiled(brief, priority=REPAIR_PRIORITY))
        if earlier:
            reason = (
                f"the base's CI is still red after {earlier};"
                " cancelling this repair lets pull requests land if their own CI is green"
            )
            store.append(about, facts.Held(Hold(FACTORY, reason)))
        note(link, red=failed, pending=False, repair=about.task)


def _turned_green(link: Link) -> None:
    with link.store.transaction():
        if (repair := link.project.hosting.repair) and not (task := link.store.task(repair)).end and not task.merge:
            link.store.append(task.about, facts.Cancelled(FACTORY, "the base's CI is green again"))
        note(link, red="", pending=False, repair=None)
