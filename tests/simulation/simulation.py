"""One seed: a storm of faults, a night with nobody watching, and a morning in which the owner does as they are told."""

from contextlib import closing

from factory.domain.config import Budget, Config, ProjectConfig, RuntimeConfig
from factory.domain.goal import Goal
from factory.domain.spans import DAY
from factory.reports.audit import Branch, audit
from factory.tick import tick
from tests.simulation.chaos import LASTING, OF_AGENTS, Actor, Chaos, require
from tests.simulation.owner import Owner
from tests.simulation.world import World

MAX_TICKS = 600
"""To come to rest in."""
MAX_ERRANDS = 60


def _config(chaos):
    choose = chaos.choice
    repos = choose((["/near"], ["/near"], ["ssh://far"], ["ssh://far"], ["/near", "ssh://far"]))
    return Config(
        max_agents=choose((1, 4, 8, 8)),
        max_checks=choose((1, 4, 4)),
        max_rounds=choose((1, 2, 3)),
        max_batch=choose((1, 2, 16, 16)),
        budget=Budget(day_usd=choose((20, 1000)), goal_usd=20),
        runtimes={"claude": RuntimeConfig(fallback=choose((None, "spare"))), "spare": RuntimeConfig()},
        projects={repo.rpartition("/")[2]: ProjectConfig(repo, check="test") for repo in repos},
    )


class Simulation:
    def __init__(self, seed, config=None):
        self.seed, self.chaos = seed, Chaos(seed)
        self.world = World(self.chaos, config or _config(self.chaos))
        self.store, self.oracle, self.launcher = self.world.store, self.world.oracle, self.world.launcher
        self.owner, self.ticker = Owner(self.world), Actor()
        self.chaos.overtake, self.world.last_moment = self._anyone_acts, self._last_moment
        self.plan = self.head = None

    def run(self):
        with closing(self.store):
            try:
                self._storm()
                self._night()
                self.morning()
            except Exception as error:
                error.add_note(f"Replay it with: python -m tests.simulation {self.seed} --story")
                raise
            self.head = self.store.head()
        return self

    # The three phases

    def _storm(self):
        chaos, owner = self.chaos, self.owner
        for _ in range(chaos.randint(1, 5)):
            owner.do(owner.file)
        for _ in range(chaos.randint(15, 50)):
            self.tick()
            for worker in chaos.sample(living := self.launcher.living, len(living)):
                for _ in range(chaos.choice((0, 1, 2, 3, 3, 3, 3, 3))):
                    worker.step()
            self._haunt()
            for forge in self.world.forges.values():
                forge.drift()
            if chaos.strikes("meddling"):
                owner.meddle()
            self._keep_it_moving()
            if chaos.random() < 0.08:
                owner.do(owner.file)
            chaos.now += chaos.choice((100, 100, 1000, 10_000)) if chaos.strikes("time leap") else chaos.randint(0, 5)

    def _keep_it_moving(self):
        """Or holds and back-offs would pile up, and little would reach the gate while the faults last."""
        waits = self.plan.waits if self.plan else ()
        errands = [wait for wait in waits if wait.owner and wait.command != "factory doctor"]
        for errand in self.chaos.sample(errands, min(2, len(errands))):
            self.owner.obey(errand)
        if waits and not self.launcher.living:
            self.chaos.now = max(self.chaos.now, self.plan.deadline or 0)

    def _night(self):
        """The agents are as bad as ever, and one fault may now strike every time: only the caps can end this."""
        chaos, lasting = self.chaos, self.chaos.choice((None, *LASTING))
        chaos.tell(f"--- night, with the lasting fault: {lasting}")
        chaos.calm(but=OF_AGENTS)
        chaos.rates[lasting] = 1
        for forge in self.world.forges.values():
            forge.down = lasting == "forge outage"
        self.rest()
        for _ in range(chaos.choice((0, 1, 4))):  # The timer goes on ticking.
            chaos.now = max(chaos.now + 60, self.plan.deadline or 0)
            self.rest()

    def morning(self):
        self.chaos.tell("--- morning")
        self.chaos.calm()
        for forge in self.world.forges.values():
            forge.down = False
        self.rest()
        for _ in range(MAX_ERRANDS):
            if not (errands := [wait for wait in self.plan.waits if wait.owner]):
                break
            self.chaos.now += 1
            errand, runs = self.chaos.choice(errands), len(self.launcher.workers)
            self.owner.obey(errand)
            self.rest()
            require(errand not in self.plan.waits or len(self.launcher.workers) > runs, f"this moves it on: {errand}")
        require(not self.owner.open_work(), f"all work ends once faults stop: {self.plan.waits}")
        self._check_the_books()

    # Steps

    def tick(self):
        def once():
            self.store.reads = 0
            self.oracle.tick_begins()
            self.world.reload()
            self.plan = tick(self.store, self.world)

        if self.ticker not in self.chaos.actors:  # The tick's lock.
            self.chaos.tell("tick")
            self.chaos.run(self.ticker, once)
            self.store.reads = 0

    def _anyone_acts(self):
        chaos = self.chaos
        match chaos.choice(("run", "run", "run", "tick", "owner", "forge")):
            case "run" if living := self.launcher.living:
                worker = chaos.choice(living)
                for _ in range(chaos.randint(1, 3)):
                    worker.step()
            case "tick":
                self.tick()
            case "owner":
                self.owner.meddle()
            case "forge":
                chaos.choice(list(self.world.forges.values())).drift()

    def _last_moment(self):
        if not self.store.connection.in_transaction and self.chaos.strikes("last-moment meddling"):
            self.owner.meddle(at_the_gate=True)
            self.chaos.choice(list(self.world.forges.values())).drift()

    def _haunt(self):
        for worker in self.launcher.workers[-6:]:
            if worker.done and not worker.alive:
                recorded = self.store.run(worker.run.id).outcome not in (None, "lost")
                if self.chaos.strikes("duplicate result" if recorded else "late result"):
                    worker.haunt()

    def rest(self):
        """As `factory run` does: tick until the plan is settled, sleeping to each deadline."""
        for _ in range(MAX_TICKS):
            self.tick()
            if self.plan.settled:
                return self._check_rest()
            if awake := [worker for worker in self.launcher.living if not worker.hung]:
                for worker in awake * 3:
                    worker.step()
                self.chaos.now += 1
            elif self.launcher.living or not self.plan.running:
                nap = self.plan.deadline - self.chaos.now if self.plan.deadline else 3600
                require(nap <= DAY, f"a long wait is told to the owner: {self.plan.waits}")
                self.chaos.now += max(1, nap)
        return require(False, f"the factory comes to rest: {self.plan}")

    # Invariants of the whole

    def _check_rest(self):
        explained = {wait.subject for wait in self.plan.waits if wait.reason}
        works = self.owner.open_work()
        for work in works:
            busy = isinstance(work, Goal) and any(other.id in work.tasks for other in works)
            require(busy or work.id in explained or work.project in explained, f"{work.id} says why it waits")
        written = self.store.connection.total_changes
        self.tick()
        require(self.store.connection.total_changes == written, "an idle tick writes nothing")

    def _check_the_books(self):
        """The audit also verifies the chain, and that the views equal a rebuild."""
        merged = [row["id"] for row in self.store.query("select id from tasks where status = 'merged' order by id")]
        require(merged == sorted(self.oracle.landed), "the log and the bases agree on what has merged")
        require(not self.world.folders, f"no workspace is left: {sorted(self.world.folders)}")
        forges = self.world.forges
        found = audit(self.store, forges, lambda name: Branch("main", forges[name].log()))
        require(not found.problem, f"the audit is clean: {found.problem}")
        require(
            sum(each.verified for each in found.projects.values()) == len(merged), "the audit vouches for each merge"
        )
