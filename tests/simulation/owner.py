"""The owner, at the real desk: meddling at random, or doing just what the factory tells them to."""

import re
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from factory.desk import Desk
from factory.domain import facts, owner
from factory.domain.errors import Refused
from factory.domain.goal import Goal
from factory.domain.run import Order
from factory.domain.task import Brief, Task
from factory.domain.work import About
from factory.store.views import OPEN_GOALS, OPEN_TASKS
from tests.simulation.chaos import Actor, Violation

POLICIES = {
    "check": ("test", "test strictly", "test strictly", None),
    "setup": (None, "install"),
    "reviewers": (1, 2),
    "autonomy": ("merge", "approve"),
}


class _Terminal:
    """A command reads config.toml afresh, whatever a tick that is under way has read."""

    def __init__(self, world):
        self._world = world

    @property
    def config(self):
        return self._world.config_file

    def reload(self):
        pass

    def __getattr__(self, name):
        return getattr(self._world, name)


class _Desk(Desk):
    """It has no home on disk, and no tick to wake."""

    def __init__(self, world):
        self.store, self.world = world.store, _Terminal(world)

    @contextmanager
    def writing(self):
        with self.store.transaction():
            yield self.store


class Owner:
    def __init__(self, world):
        self.world, self.chaos, self.store, self.oracle = world, world.chaos, world.store, world.oracle
        self.desk = _Desk(world)
        self.filed = 0

    def open_work(self):
        return [*self.store.views.where(Task, OPEN_TASKS), *self.store.views.where(Goal, OPEN_GOALS)]

    def do(self, action, *args):
        def attempt():
            with suppress(Refused):
                action(*args)

        self.chaos.tell(f"the owner: {action.__name__} {' '.join(str(getattr(arg, 'id', arg)) for arg in args)}")
        self.oracle.idle = set()
        self.chaos.run(Actor(mortal=False), attempt)

    def meddle(self, at_the_gate=False):
        choose, works = self.chaos.choice, self.open_work()
        if at_the_gate:
            ready = {row["id"] for row in self.store.query("select id from tasks where status = 'landing'")}
            works = [work for work in works if ready & {work.id, *getattr(work, "tasks", ())}]
        if not works or self.chaos.random() < 0.3:
            self.do(choose((self.freeze, self.freeze, self.pause, self.change_policy, self.change_policy)))
            return
        actions = [self.cancel, self.hold, self.hold, self.approve, self.approve, self.retry, self.answer]
        if isinstance(work := choose(works), Task):
            actions += [self.edit, self.edit, self.verdict, self.verdict, self.verdict]
        self.do(choose(actions), work)

    def obey(self, wait):
        """Do what a wait says, and nothing else."""
        match re.sub(r'"…"', "", wait.command).split():
            case ["factory", "approve" | "retry" | "answer" as verb, id]:
                self.do(getattr(self, verb), self.store.work(id))
            case ["factory", "unfreeze"]:
                self.do(self.freeze, False)
            case ["factory", "resume", *runtime]:
                self.do(self.resume, *runtime)
            case ["factory", "clean"]:
                self.do(self.clean)
            case ["factory", "config", "set", "budget.day_usd", _]:
                self.do(self.raise_budget)
            case ["factory", "config", "set", key, _] if key.endswith(".check"):
                self.do(self.configure, key.split(".")[1], "check", "test")
            case ["mend", "the", "base", *_]:
                self.world.forges[(work := self.store.work(wait.subject)).project].mend()
                self.do(self.retry, work)
            case ["commit", "or", "move", *_]:
                self.world.forges[self.store.work(wait.subject).project].dirty = False
            case _ if wait.until:
                for forge in self.world.forges.values():
                    forge.dirty = False
                self.chaos.now = max(self.chaos.now, wait.until)
            case _:
                raise Violation(f"a wait names a command that moves it on: {wait}")

    # The commands

    def file(self):
        chaos, self.filed = self.chaos, self.filed + 1
        project, name = chaos.choice(list(self.world.forges)), f"file-{self.filed}"
        if chaos.random() < 0.2:
            self.desk.ask(project, name, review_plan=chaos.random() < 0.2)
            return
        after = [work.id for work in self.open_work() if isinstance(work, Task) and chaos.random() < 0.15]
        proofs, scope = chaos.choice(((), (f"has {name}",))), chaos.choice(((), (), ("src/",)))
        self.desk.add_task(project, Brief(name, proofs=proofs, scope=scope), after)

    def cancel(self, work):
        self.desk.cancel(work, "")
        self.oracle.cancelled.add(work.id)

    def hold(self, work):
        self.desk.decide(work, lambda now: owner.hold(now, ""))
        self.oracle.held.add(work.id)

    def approve(self, work):
        false_alarm = self.chaos.random() < 0.2
        self.desk.decide(work, lambda now: owner.approve(now, None, false_alarm))
        self.oracle.held.discard(work.id)
        if isinstance(work, Task) and work.commit:
            self.oracle.owner_approves(work, false_alarm)

    def retry(self, work):
        self.desk.decide(work, lambda _: [facts.Retried()])
        self.oracle.owner_retries(work.id)

    def answer(self, work):
        self.desk.decide(work, lambda now: owner.answer(now, "That way."))
        self.oracle.held.discard(work.id)
        if isinstance(work, Task) and work.referral:  # The answer to an escalation comes with new caps.
            self.oracle.owner_retries(work.id)

    def edit(self, task):
        brief = replace(task.brief, spec=f"edit {self.chaos.randrange(10**9)}")
        self.desk.decide(task, lambda now: owner.edit(now, brief))
        self.oracle.lift(task, lambda _: True)

    def verdict(self, task):
        role = self.chaos.choice(("reviewer", "qa", "judge", "owner"))
        passed = role != "owner" and self.chaos.random() < 0.7
        self.desk.decide(task, lambda now: owner.verdict(now, role, passed, "I looked.", None))
        self.oracle.owner_says(task, role, passed)

    def freeze(self, frozen=None):
        self.oracle.frozen = not self.oracle.frozen if frozen is None else frozen
        self.desk.announce(facts.Frozen("") if self.oracle.frozen else facts.Unfrozen())

    def pause(self):
        if self.oracle.paused or self.chaos.random() < 0.5:
            self.resume()
        else:
            self.desk.announce(facts.Paused())
            self.oracle.paused = True

    def clean(self):
        with self.desk.writing() as store:
            store.append(About(run=store.next_id("run")), facts.RunStarted(Order("cleaner")))

    def resume(self, runtime=None):
        self.desk.announce(facts.Resumed(runtime))
        self.oracle.paused &= runtime is not None

    def change_policy(self):
        key = self.chaos.choice(list(POLICIES))
        self.configure(self.chaos.choice(list(self.world.forges)), key, self.chaos.choice(POLICIES[key]))

    def configure(self, project, key, value):
        config = self.world.config_file
        projects = config.projects | {project: replace(config.projects[project], **{key: value})}
        self.world.config_file = replace(config, projects=projects)
        self.desk.adopt_config()

    def raise_budget(self):
        config = self.world.config_file
        self.world.config_file = replace(config, budget=replace(config.budget, day_usd=config.budget.day_usd + 50))
