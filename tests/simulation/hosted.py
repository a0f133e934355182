"""A project with pull requests. A model of the `sync` run logs what people and CI do; the rest is the product's own."""

from msgspec.structs import replace

from factory.domain import facts, gate
from factory.domain.config import Config, ProjectConfig
from factory.domain.pull import COLLABORATOR, Ci, Pull
from factory.domain.task import Task
from factory.domain.work import About
from factory.runs import landing
from factory.store.views import OPEN_TASKS
from tests.simulation.chaos import require
from tests.simulation.forge import RemoteForge
from tests.simulation.simulation import Simulation

FAULTS = {"red ci": 0.15, "slow ci": 0.4, "late ci": 0.1, "comment": 0.05, "their push": 0.05, "closed pull": 0.02}


class HostedForge(RemoteForge):
    secrets = ()

    def __init__(self, name, world):
        super().__init__(name, world)
        self.green = set()
        """The commits on which CI passed."""

    def chore(self, run):
        store, about = self.world.store, About(self.name)
        if run.role == "land":
            return landing.settle(store, self, self.name)
        with store.transaction():
            project, upto = store.project(self.name), store.head().seq
            if not project.policy.hosted:
                store.append(about, facts.PolicySet(replace(project.policy, hosted=True)))
        if (base := self.fetch()) != project.base:
            store.append(about, facts.BaseSeen(base))
        for task in store.views.where(Task, OPEN_TASKS):
            with self.call(), store.transaction():
                if (task := store.task(task.id)).change and not (task.end or task.merge):
                    store.append(task.about, *self._news(task, base.commit))
        return store.append(run.about, facts.Published(upto, project.unpublished))

    def _news(self, task, base):
        chaos, oracle = self.chaos, self.world.oracle
        if chaos.strikes("closed pull"):
            return [facts.Cancelled(COLLABORATOR, "closed")]
        if chaos.strikes("comment"):
            oracle.rounds[task.id] -= 1
            return [facts.Commented((f"c{chaos.random()}",), "Why?")]
        if chaos.strikes("their push"):
            files = self.history.files(task.commit) | {task.brief.title: f"by hand {chaos.random()}"}
            return [
                facts.Committed(self.adopt(task, base, self.history.commit(files, task.commit), None), COLLABORATOR)
            ]
        if (ci := gate.current_ci(task)) and ci.state != "pending":
            return []
        odds = (("slow ci", "pending"), ("red ci", "red"), ("late ci", "late"))
        state = next((state for fault, state in odds if chaos.strikes(fault)), "green")
        self.green |= {task.commit} if state == "green" else set()
        pull = Pull(task.branch, 1, head=task.commit, commit=task.commit, ci=Ci(task.commit, state))
        return [facts.PullSeen(pull)] if pull != task.pull else []

    def admit(self, old, new):
        super().admit(old, new)
        for merge in self.history.first_parents(new, old):
            require(merge.parents[1] in self.green, "the repository's CI passed on each commit that lands")
            events = self.world.store.rows("task = ?", merge.message.partition(":")[0])
            turns = [row.kind for row in events if row.kind in ("commented", "committed", "answered")]
            require(turns[-1] != "commented", "no comment is passed over")


class HostedSimulation(Simulation):
    def __init__(self, seed):
        super().__init__(seed, Config(projects={"hub": ProjectConfig("https://github.com/acme/hub", check="test")}))
        self.world.forges["hub"] = HostedForge("hub", self.world)
        self.chaos.rates |= {fault: most * self.chaos.choice((0, 0.3, 1)) for fault, most in FAULTS.items()}
