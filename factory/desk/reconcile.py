"""Bringing a restored log up to date with what git says has happened since its backup."""

import re
import sqlite3
from contextlib import closing, suppress
from itertools import takewhile

from factory.domain import facts, ids
from factory.domain.errors import FactoryError
from factory.domain.landing import LOG, TASK
from factory.domain.progress import Progress
from factory.domain.project import Base, Project
from factory.domain.task import Task
from factory.domain.work import About
from factory.git.clone import Clone, Commit
from factory.host.home import Home
from factory.runs import landing, recorder
from factory.runs.jobs import Report
from factory.runs.local import LocalWorld
from factory.store import Store
from factory.store.views import OPEN_GOALS, OPEN_TASKS

_ID = re.compile(r"\b[GTR]-[0-9]{1,12}\b")


def reconcile(store: Store, world: LocalWorld, name: str) -> tuple[list[str], bool]:
    """Returns the tasks that have landed since the backup of this name, and whether landings are now frozen."""
    bases = {project: _base(world, project) for project in world.config.projects}
    gaps = {project: _landed_since(store, world, store.project(project), base) for project, base in bases.items()}
    commits = [commit for gap in gaps.values() for commit in reversed(gap)]
    landed = tuple(commit.commit for commit in commits)
    store.append(About(), facts.Restored(name, landed, _last_ids(world.home, commits)))
    for run in store.active_runs():
        last = world.progress(run.id) or Progress(0)
        recorder.record(
            store, run.id, Report("stopped", "the log was restored", usage=last.usage, session=last.session)
        )
    for project, base in bases.items():
        _close_landing(store, world, store.project(project))
        for commit in gaps[project]:
            task = next(iter(store.views.where(Task, "id = ?", commit.trailers[TASK])), None)
            if task and task.project == project and not task.end:
                store.append(task.about, facts.Merged(commit.commit))
        store.append(About(project), facts.BaseSeen(base))
    open_work = f"select 1 from tasks where {OPEN_TASKS} union select 1 from goals where {OPEN_GOALS}"
    if frozen := bool(store.value(open_work)):
        reason = "the log was restored without your later decisions; cancel or hold again whatever must not land"
        store.append(About(), facts.Frozen(reason))
    return [commit.trailers[TASK] for commit in commits], frozen


def _close_landing(store: Store, world: LocalWorld, project: Project) -> None:
    """One that the backup caught under way is recorded if it happened, and otherwise faces the gate again."""
    if not project.landing:
        return
    if (repository := world.repository(project.id)).has_landed(project.landing.new):
        landing.settle(store, repository, project.id)
    else:
        landing.finish(store, project.id, project.landing, facts.LandingAbandoned())


def _base(world: LocalWorld, project: str) -> Base:
    try:
        return world.repository(project).fetch()
    except FactoryError as error:
        fix = f"correct or remove the project in {world.home.config}, and restore again"
        raise FactoryError(
            f"the log is not restored, since what landed in {project} is unknown; {fix}. {error}"
        ) from None


def _landed_since(store: Store, world: LocalWorld, project: Project, base: Base) -> list[Commit]:
    """Newest first. With no base in the log to stop at, the anchors tell which commits came after the backup."""
    seen, head = project.base and project.base.commit, store.head().seq
    known = {row["merge"] for row in store.query("select json_extract(record, '$.merge') as merge from tasks")}
    newer = takewhile(lambda each: each.commit != seen, world.repository(project.id).clone.first_parents(base.commit))

    def is_later(commit: Commit) -> bool:
        anchor = re.match(r"[0-9]{1,18}", commit.trailers.get(LOG, ""))
        return bool(anchor and (seen or int(anchor[0]) >= head))

    return [commit for commit in newer if TASK in commit.trailers and commit.commit not in known and is_later(commit)]


def _last_ids(home: Home, commits: list[Commit]) -> tuple[str, ...]:
    """From every trace: trailers, refs, folders, and as much of the replaced log as can be read."""
    traces = [value for commit in commits for key, value in commit.trailers.items() if key.startswith("Factory-")]
    traces += [*home.workspaces, *(folder.name for folder in home.run("").glob("R-*"))]
    traces += [ref for path in home.clone("").parent.glob("*.git") for ref in Clone(path).refs("refs/factory/saved/")]
    for table in ("goals", "tasks", "runs"):
        with (
            suppress(sqlite3.Error, UnicodeError),
            closing(sqlite3.connect(f"{home.database.as_uri()}?mode=ro", uri=True)) as old,
        ):
            traces += [str(id) for (id,) in old.execute(f"select id from {table} order by number desc limit 1")]
    found = sorted(_ID.findall(" ".join(traces)), key=ids.number)
    return tuple({ids.kind_of(id): id for id in found}.values())
