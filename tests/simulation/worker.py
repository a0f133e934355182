"""The process of one run. It claims and records through the real recorder; the job in between is make-believe."""

from factory.domain import results
from factory.domain.checks import Step
from factory.domain.errors import BadInput, FactoryError
from factory.domain.process import Process
from factory.domain.progress import Progress
from factory.domain.run import CHECKS, CHORES, is_agent
from factory.domain.usage import Usage, Window
from factory.runs import chores, recorder
from factory.runs.jobs import Report
from tests.simulation.agents import Agent
from tests.simulation.chaos import Actor
from tests.simulation.history import passes


class Worker(Actor):
    def __init__(self, world, run, pid):
        super().__init__()
        self.world, self.chaos, self.store, self.run = world, world.chaos, world.store, run
        self.process = Process(pid, 0)
        self.claimed = self.terminated = self.hung = False
        self.agent = self.done = None
        self._life = self._live()

    def step(self):
        if self.alive and not self.hung and self not in self.chaos.actors:
            self.alive &= self.chaos.run(self, lambda: next(self._life, None)) and self.alive

    def haunt(self):
        """Its result arrives once more, or for the first time after it was given up for dead."""
        if self.done:
            self.chaos.run(Actor(), self._record)

    def _live(self):
        if not self.terminated and recorder.claim(self.store, self.run.id, self.process):
            self.claimed = True
            self.world.oracle.claims(self)
            if self.run.task or self.run.goal:
                self.world.folders.add(self.run.holder)
            if is_agent(self.run.role):
                self.agent = Agent(self.world, self.run)
            self.hung = self.chaos.strikes("hung chore" if self.run.role in CHORES else "hang")
            yield
            try:
                self.done = self._job()
            except FactoryError as error:
                self.done = (Report("fault", str(error)),)
            yield
            self._record()
            self.world.instant()
            self.world.folders.discard(self.run.id)
        self.alive = False

    def _record(self):
        recorder.record(self.store, self.run.id, *self.done)
        if self.agent:
            self.world.oracle.hears(self.agent)

    def _job(self):
        if self.terminated:
            return (Report("stopped"),)
        if self.chaos.strikes("broken run"):
            return (Report("fault", "the disk is full"),)
        if self.agent:
            return self._ask()
        if self.run.role in CHECKS:
            return (Report("done", steps=tuple(self._check())),)
        if self.run.role == "cleaner":
            self._clean()
        elif chore := getattr(self.world.forges.get(self.run.project), "chore", None):
            chore(self.run)
        else:
            chores.do(self.store, self.world, self.run)
        return (Report("done"),)

    def _check(self):
        order, history = self.run.order, self.world.forges[self.run.project].history
        for kind, command in order.recipe.commands:
            if self.chaos.strikes("hollow check"):  # It exits 0 having run no tests, or skips the command.
                yield from self.chaos.choice(([], [Step(kind, command, 0, tests=0)]))
                continue
            passed = passes(command, history.files(order.commit)) and not self.chaos.strikes("flaky check")
            if passed:
                self.world.oracle.passed.add((history.tree(order.commit), order.recipe.setup, command))
            yield Step(kind, command, 0 if passed else 1, seconds=2, tests=3)

    def _clean(self):
        for holder in self.run.order.batch:
            if not self.world.workspaces().get(holder):
                self.world.oracle.workspace_goes(holder)
                self.world.folders.discard(holder)

    def _ask(self):
        chaos, run = self.chaos, self.run
        if chaos.strikes("usage limit"):
            ending = chaos.choice(("limit", "limit", "outage", "login"))
            retry_at = chaos.now + 600 if ending == "limit" else None
            return (Report(ending, ending, retry_at=retry_at, window=retry_at and Window(1, retry_at)),)
        usd = run.order.allowance.usd if chaos.strikes("extravagance") else min(0.01, run.order.allowance.usd)
        usage = Usage(1000, usd=usd)
        self.world.oracle.spends(run, usd)
        self.world.progress_files[run.id] = Progress(chaos.now, usage=usage)
        if chaos.strikes("invalid result"):
            return (Report(chaos.choice(("invalid", "stuck", "overspent")), "no result", usage=usage),)
        try:
            result = results.parse(self.agent.packet, self.agent.answer())
        except BadInput as flaw:
            return (Report("invalid", str(flaw), usage=usage),)
        head, change = self.agent.head, None
        if head:
            check = self.world.store.project(run.project).policy.check
            change = self.world.repository(run.project).adopt(self.agent.task, run.order.base, head, check)
        return Report("done", usage=usage, session=f"session of {run.id}"), result, change
