"""Filing work and deciding about it. Each decision is checked and logged in one transaction, and wakes the tick."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

from factory.config.spelling import nearest
from factory.domain import facts, ids, owner
from factory.domain.config import Config
from factory.domain.errors import BadInput
from factory.domain.facts import Fact
from factory.domain.goal import Goal
from factory.domain.run import Order, Run
from factory.domain.task import Brief, Task
from factory.domain.work import OWNER, About
from factory.host.home import Home
from factory.host.wake import wake
from factory.runs.local import LocalWorld
from factory.store import Store
from factory.store.policies import adopt_policies

Work = TypeVar("Work", bound=Task | Goal)


class Desk:
    def __init__(self, home: Home) -> None:
        self.home = home

    @cached_property
    def world(self) -> LocalWorld:
        return LocalWorld(self.home)

    @cached_property
    def store(self) -> Store:
        return Store.open(self.home.database)

    @property
    def config(self) -> Config:
        return self.world.config

    @contextmanager
    def writing(self) -> Iterator[Store]:
        self.home.create()  # One that was made by hand is not private yet.
        with self.store.transaction():
            yield self.store
        wake(self.home)

    def adopt_config(self) -> None:
        """Bring the log's policies, and so each task's status, up to date with config.toml."""
        self.world.reload()
        with self.writing() as store:
            adopt_policies(store, self.world)

    def announce(self, *told: Fact, project: str | None = None) -> None:
        with self.writing() as store:
            store.append(About(project), *told)

    def perform(self, order: Order, project: str | None = None) -> Run:
        """Do a run in this process. It is logged like any other, and is claimed at once so that no tick launches it."""
        from factory.host import processes
        from factory.runs.perform import perform

        with self.writing() as store:
            id = store.next_id("run")
            store.append(About(project, run=id), facts.RunStarted(order), facts.Claimed(processes.current()))
        perform(store, self.home, store.run(id))
        return store.run(id)

    def ask(self, project: str, request: str, org: str | None = None, review_plan: bool = False) -> str:
        requested = facts.Requested(owner.words(request, "request"), self.known_org(org), review_plan)
        with self.writing() as store:
            adopt_policies(store, self.world)
            store.append(About(project, id := store.next_id("goal")), requested)
        return id

    def add_task(
        self, project: str, brief: Brief, after: Sequence[str] = (), org: str | None = None, priority: int = 0
    ) -> str:
        brief.validate()
        with self.writing() as store:
            adopt_policies(store, self.world)
            earlier = tuple(dict.fromkeys(store.task(ids.parse(id, "task")).id for id in after))
            id = store.next_id("task")
            store.append(About(project, task=id), facts.TaskFiled(brief, earlier, self.known_org(org), priority))
        return id

    def known_org(self, org: str | None) -> str | None:
        if org is not None and org not in self.config.orgs:
            raise BadInput(f"config.toml has no org {org!r}; {nearest(org, self.config.orgs)}")
        return org

    def decide(self, work: Work, decision: Callable[[Work], Sequence[Fact]]) -> None:
        """`work` is read again under the write lock, so that no decision slips in behind a landing."""
        with self.writing() as store:
            current = store.work(work.id)
            owner.require_open(current)
            assert isinstance(current, type(work))
            store.append(current.about, *decision(current))

    def cancel(self, work: Task | Goal, reason: str) -> None:
        """A goal takes its open tasks with it. Their work is saved before their workspaces go."""
        with self.writing() as store:
            current = store.work(work.id)
            tasks = [store.task(id) for id in current.tasks] if isinstance(current, Goal) else []
            doomed: list[Task | Goal] = [current, *(task for task in tasks if not task.end and not task.merge)]
            for each in doomed:
                self.decide(each, lambda _: [facts.Cancelled(OWNER, reason)])

    def approve(self, work: Task | Goal, commit: str | None, false_alarm: bool) -> None:
        """Under the policy that config.toml gives now, so that the owner approves what the gate will ask about."""
        self.adopt_config()
        self.decide(work, lambda current: owner.approve(current, commit, false_alarm))
