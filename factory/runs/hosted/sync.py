"""The `sync` run of a hosted project: one pass in both directions, and more for as long as the factory is driven."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import sleep

from factory.domain import facts, lifecycle
from factory.domain.goal import Goal
from factory.domain.plan import pulls
from factory.domain.run import Run
from factory.domain.task import Task
from factory.domain.work import FACTORY, Hold
from factory.forges.github.client import PAGE, Rejected
from factory.forges.github.people import People
from factory.forges.github.rules import Rules, repository
from factory.forges.github.shapes import Listed
from factory.git.process import GitError
from factory.host.home import Home
from factory.host.wake import driver, wake
from factory.runs.hosted import base_ci, issues, publish
from factory.runs.hosted.branch import Overtaken, TaskBranch
from factory.runs.hosted.link import Link
from factory.runs.hosted.news import News
from factory.runs.local import LocalWorld

POLL, EAGER_POLL, GLANCE = 50, 15, 0.5
"""Seconds between passes, the same while CI has just started, and between looks at the log."""
STAY = 1800
RULES_LAST, BASE_CI_LASTS = 600, 180
SAME_SECOND = 5
"""Times of update are in whole seconds, so a pull request is read until one has stood for this long."""


def watch(link: Link, world: LocalWorld, run: Run) -> None:
    """Ends for a landing, for new settings, or with nothing to watch. The plan starts another when one is needed."""
    clock, config, sync = link.store.clock, world.config, Sync(link, run)
    until = clock() + min(STAY, 60 * config.limits.run_minutes / 2)  # Well before it would be stopped as overdue.
    while True:
        head = link.store.head()
        sync.once()
        if link.store.head() != head:
            wake(world.home)
        due = clock() + (EAGER_POLL if sync.eager else POLL)
        if not _wait_for_next_pass(link, world.home, due):
            return
        world.reload()
        if world.config != config or clock() >= until or not sync.has_subject():
            return


def _wait_for_next_pass(link: Link, home: Home, due: float) -> bool:
    """False if there is to be none. News in the log cuts the wait short."""
    while not (project := link.project).landing and driver(home):
        if project.unpublished or link.store.clock() >= due:
            return True
        sleep(GLANCE)
    return False


class Sync:
    def __init__(self, link: Link, run: Run) -> None:
        self._link, self._run, self._store = link, run, link.store
        self._rules, self._rules_read, self._base_read = Rules("push"), 0.0, 0.0
        self._base_has_ci, self._base_commit = False, ""
        self.eager = False

    def has_subject(self) -> bool:
        link, project = self._link, self._link.project
        goals = self._store.value(
            "select 1 from goals where project = ? and status in ('proposed', 'planning', 'active')", link.name
        )
        return bool(link.settings.label or project.unpublished or project.hosting.pending or goals or link.open_tasks())

    def once(self) -> None:
        link, store = self._link, self._store
        link.host()
        with store.reading():
            project, upto = link.project, store.head().seq
        with link.remembering():
            people = People(link.client)
            self._see_base()
            self._tend_all(people)
            self._finish(project.published, people)
            issues.take_labelled(link, people)
        if project.unpublished or project.unreachable or project.watcher != self._run.id:
            store.append(self._run.about, facts.Published(upto, project.unpublished))

    def _see_base(self) -> None:
        link, now = self._link, self._store.clock()
        if not self._rules_read:
            self._fetch()
        branch = link.branch()
        if branch.commit.sha != link.base.commit:
            self._fetch()
        if now - self._rules_read >= RULES_LAST or link.project.hosting.obstacle:
            self._rules, self._rules_read = link.rules(branch), now
        commit = link.base.commit
        if commit != self._base_commit or link.project.hosting.pending or now - self._base_read >= BASE_CI_LASTS:
            self._base_has_ci, self._base_commit, self._base_read = base_ci.see(link), commit, now
        base_ci.note(link, way=self._rules.way, obstacle=self._rules.obstacle)

    def _fetch(self) -> None:
        try:
            self._link.fetch_base()
        except GitError:
            repository(self._link.client)  # If the token is at fault, the API says so more clearly than git.
            raise

    def _tend_all(self, people: People) -> None:
        link, self.eager = self._link, False
        tasks = [task for task in link.open_tasks() if task.change and not task.merge]
        opened = [task for task in tasks if task.pull and task.pull.number]
        newest = self._note_updates(opened) if opened else 0
        turn = max(opened, key=self._neglect, default=None)
        for task in tasks:
            with self._alone(task):
                self._tend(TaskBranch(link, task.id), people, task is turn)
        for task in self._behind():
            with self._alone(task):
                (branch := TaskBranch(link, task.id)).update()
                self._tend(branch, people, turn=False)
        link.memory.newest_update = max(link.memory.newest_update, newest)

    def _note_updates(self, tasks: list[Task]) -> float:
        """One request tells which pull requests were touched, however many there are."""
        link = self._link
        order = {"state": "all", "sort": "updated", "direction": "desc", "per_page": PAGE}
        page = link.client.get("pulls.list", list[Listed], "", **order)
        updates = {each.number: each.updated_at.timestamp() for each in page}
        gap = len(page) == PAGE and min(updates.values()) >= link.memory.newest_update
        for task in tasks:
            memo = link.memo(task)
            updated = updates.get(task.pull.number if task.pull else 0)
            if updated != memo.updated and (updated or gap):
                memo.updated, memo.noticed, memo.read = updated or 0, self._store.clock(), 0
        return max(updates.values(), default=0)

    def _neglect(self, task: Task) -> float:
        """CI can change without touching its pull request, so each pass also looks at one that has waited longest."""
        awaited = task.pull and task.pull.ready and task.pull.ci.state == "pending"
        return (self._store.clock() - self._link.memo(task).looked) * (8 if awaited else 1)

    def _tend(self, branch: TaskBranch, people: People, turn: bool) -> None:
        link, now = self._link, self._store.clock()
        memo, news = link.memo(branch.task), News(link, branch, people)
        touched = bool(branch.pull.number) and memo.read < memo.noticed + SAME_SECOND
        if touched:
            if not news.read():
                return
            memo.read = now
        branch.push()
        if not branch.pull.head:
            return
        publish.open_pull(link, branch)
        publish.mark_ready(link, branch)
        if touched or turn or news.ci_is_due():
            news.read_ci(self._rules, self._base_has_ci or link.has_workflows)
            memo.looked = now
        publish.show(link, branch.task, people)
        if self._rules.way == "merge" and not self._rules.obstacle:
            news.read_mergeable(again=touched or turn)
        self.eager = self.eager or news.is_awaited()

    def _behind(self) -> list[Task]:
        """Those that need the base merged in: to shed its old failures, or because it is their turn to land."""
        link, project = self._link, self._link.project
        cancelled, line, stale = link.repair_was_cancelled(), [], []
        for task in link.open_tasks():
            if not task.pull or task.pull.commit != task.commit or task.hold or task.merge:
                continue
            if task.pull.ci.state == "inherited":
                if not project.hosting.red and task.pull.onto != link.base.commit:
                    stale.append(task)
            elif self._is_in_line(task) and not pulls.waits_for_repair(task, project, cancelled):
                line.append(task)
        stopped = self._rules.way == "push" or self._rules.obstacle or self._store.controls().frozen is not None
        if stopped or any(task.pull and task.pull.onto == link.base.commit for task in line):
            return stale
        return stale + sorted(line, key=lambda task: task.moved)[:1]

    def _is_in_line(self, task: Task) -> bool:
        held = task.goal and self._store.goal(task.goal).hold
        return not held and lifecycle.of_task(task, self._link.project.policy).status == "landing"

    @contextmanager
    def _alone(self, task: Task) -> Iterator[None]:
        """What GitHub refuses for one task holds that task, and no other."""
        try:
            yield
        except Overtaken:
            self._link.memo(task).read, self.eager = 0, True
        except Rejected as refusal:
            with self._store.transaction():
                task = self._store.task(task.id)
                if not (task.end or task.merge or task.hold):
                    self._store.append(task.about, facts.Held(Hold(FACTORY, str(refusal))))

    def _finish(self, since: int, people: People) -> None:
        """The last word on what has ended. There is nobody left to hold for a refusal, as on a deleted issue."""
        link, store = self._link, self._store
        moved = "select distinct {0} as id from events where seq > ? and +project = ? and {0} is not null"
        for kind in ("task", "goal"):
            for work in (store.work(row["id"]) for row in store.query(moved.format(kind), since, link.name)):
                with suppress(Rejected):
                    if isinstance(work, Goal):
                        issues.close(link, work, people)
                    elif work.end:
                        publish.close(link, work, people)
