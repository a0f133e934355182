"""The promises, judged from what really happened in the fake world. Nothing here asks the gate or the lifecycle.

It learns from the agents what they saw and said, from the checks what passed, and from the owner what they decided.
From the log it takes only the factory's own acts, and each task's text.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from factory.domain import facts
from factory.domain.run import CHECKS, is_agent
from factory.domain.spans import DAY
from tests.simulation.agents import PROTECTED
from tests.simulation.chaos import require
from tests.simulation.forge import OWN_WORK

OWNER = "owner"
SPARE_ROUNDS = 3 + 2
"""For conflicts, and for the lead's and the director's rulings."""


class Word(NamedTuple):
    """Someone's word on a commit, having read this text of its task."""

    role: str
    by: str
    commit: str
    brief: object


class Oracle:
    def __init__(self, world):
        self.world, self.chaos, self.store = world, world.chaos, world.store
        self.passed = set()
        """(tree, set-up, command)."""
        self.passes, self.fails, self.approvals = defaultdict(list), defaultdict(list), defaultdict(list)
        self.false_alarms = defaultdict(set)
        self.held, self.cancelled, self.frozen, self.paused = set(), set(), False, False
        self.idle = set()
        """What the owner had stopped when this tick began, and has not touched since."""
        self.decided = {}
        """The tasks that each lawfully decided commit brings."""
        self.landed = []
        self.claimed, self.heard = set(), set()
        self.rounds, self.spent, self.bills = Counter(), Counter(), []

    # What the agents and the owner did

    def hears(self, agent):
        run = agent.run
        if run.id in self.heard or not run.task:
            return
        self.heard.add(run.id)
        if self.store.run(run.id).outcome in ("lost", "stopped", "stuck"):
            return  # It had been given up, so its result came too late to count.
        now, word = self.store.task(run.task), Word(run.role, run.id, run.order.commit, agent.task.brief)
        if agent.meant == "pass":
            self.passes[run.task].append(word)
        elif agent.meant == "fail" and (now.commit, now.revision) == (word.commit, run.order.revision):
            self.fails[run.task] += [] if now.merge else [word]
        elif agent.meant == "rereview":
            self.lift(now, lambda fail: fail.by != OWNER and self._same_tree(now, fail.commit, word.commit))

    def owner_says(self, task, role, passed):
        self.lift(task, lambda fail: fail.role == role and self._same_tree(task, fail.commit, task.commit))
        (self.passes if passed else self.fails)[task.id].append(Word(role, OWNER, task.commit, task.brief))
        if role == OWNER:  # Sending it back to the coder lets it go on.
            self.held.discard(task.id)
        if not passed:
            self.rounds[task.id] = 0

    def owner_approves(self, task, false_alarm):
        self.lift(task, lambda fail: fail.role == OWNER and fail.commit == task.commit)
        self.approvals[task.id].append((task.commit, task.brief))
        if false_alarm:
            self.false_alarms[task.id] |= set(self.world.forges[task.project].history.files(task.commit))

    def owner_retries(self, id):
        self.held.discard(id)
        self.rounds[id] = self.spent[id] = 0

    def lift(self, task, lifted):
        self.fails[task.id] = [fail for fail in self.fails[task.id] if not lifted(fail)]

    def _same_tree(self, task, one, other):
        history = self.world.forges[task.project].history
        return history.tree(one) == history.tree(other)

    def tick_begins(self):
        self.idle = self.held | self.cancelled | ({"factory"} if self.paused else set())

    # Promises 7 and 8: nothing happens twice, and spending is bounded

    def claims(self, worker):
        require(worker.run.id not in self.claimed, f"{worker.run.id} is done by one process")
        self.claimed.add(worker.run.id)

    def spends(self, run, usd):
        budget, now = self.world.config_file.budget, self.chaos.now
        self.bills.append((now, usd))
        require(sum(usd for at, usd in self.bills if at > now - DAY) <= budget.day_usd + 1e-4, "the day's budget holds")
        require(usd <= budget.run_usd, "a run's budget holds")
        for id, most in ((run.task, budget.task_usd), (run.goal, budget.goal_usd)):
            if id:
                self.spent[id] += usd
                require(self.spent[id] <= most + 1e-4, f"the budget of {id} holds")

    def workspace_goes(self, holder):
        require(holder[0] == "R" or self.store.work(holder).end, f"{holder} keeps its workspace while it is open")

    def _starts(self, about, order):
        config, active = self.world.config_file, self.store.active_runs()
        require(sum(is_agent(run.role) for run in active) <= config.max_agents, "max_agents holds")
        require(sum(run.role in CHECKS for run in active) <= config.max_checks, "max_checks holds")
        if is_agent(order.role):
            require(not self.idle & {"factory", about.task, about.goal}, "no agent starts on what the owner stopped")
        if order.role == "coder":
            coders = [run for run in active if (run.role, run.task) == ("coder", about.task)]
            require(len(coders) == 1, f"{about.task} has one coder at a time")

    # What the factory did

    def logged(self, about, fact):
        self.chaos.seen[fact.kind] += 1
        self.chaos.tell((about, fact))
        match fact:
            case facts.RunStarted(order):
                self._starts(about, order)
            case facts.Committed(by="coder") | facts.RoundWasted():
                self.rounds[about.task] += 1
                most = self.world.config_file.max_rounds + SPARE_ROUNDS
                require(self.rounds[about.task] <= most, f"max_rounds holds for {about.task}")
            case facts.LandingDecided(landing):
                self._decides(self.world.forges[about.project], landing)
            case facts.Merged():
                require(about.task in self.landed, f"{about.task} is called merged only once it is in the base")
            case facts.Unboarded() | facts.Cancelled() if about.task:
                require(about.task not in self.landed, f"{about.task} is in the base, and the log says so")

    # Promises 1 to 3: the gate

    def base_moves(self, forge, new):
        require(new in self.decided, "a base moves only to what the gate decided")
        require(forge.history.contains(forge.tip, new), "a base only moves forward")
        require(not set(self.landed) & set(self.decided[new]), "a task lands once")
        self.landed += self.decided[new]
        self.chaos.seen["landing amid faults"] += any(self.chaos.rates.get(fault) for fault in ("crash", "overtaking"))

    def _decides(self, forge, landing):
        history, settings = forge.history, self.world.config_file.projects[forge.name]
        merges = list(history.first_parents(landing.new, landing.old))[::-1]
        tasks = [self.store.task(merge.message.partition(":")[0]) for merge in merges]
        require(tasks, "a landing has a task")
        require(not self.frozen, "nothing lands while frozen")
        require(settings.check, "a project with no check merges nothing")
        for command in (settings.check, *(proof for task in tasks for proof in task.brief.proofs)):
            ran = (history.tree(landing.new), settings.setup, command)
            require(ran in self.passed, f"`{command}` passed on the very tree that lands")
        for task, merge in zip(tasks, merges, strict=True):
            self._deserves(task, merge.parents[1], history, settings)
            self._is_harmless(task, *merge.parents, history, settings)
        self.decided[landing.new] = [task.id for task in tasks]

    def _deserves(self, task, commit, history, settings):
        require(not {task.id, task.goal} & self.cancelled, f"{task.id} does not land once cancelled")
        require(not {task.id, task.goal} & self.held, f"{task.id} does not land while the owner holds it")
        for earlier in map(self.store.task, task.after):
            require(earlier.end or earlier.id in self.landed, f"{task.id} lands after {earlier.id}")
        current = [word for word in self.passes[task.id] if (word.commit, word.brief) == (commit, task.brief)]
        for role, needed in (("reviewer", settings.reviewers or 1), ("qa", 1), ("judge", 1)):
            givers = {word.by for word in current if word.role == role}
            require(OWNER in givers or len(givers) >= needed, f"{task.id} has its {role}'s pass for this commit")
        standing = [fail for fail in self.fails[task.id] if history.tree(fail.commit) == history.tree(commit)]
        require(not standing, f"no fail stands on {task.id}")

    def _is_harmless(self, task, base, commit, history, settings):
        require(history.contains(task.change.fork, base), f"{task.id} brings only what its reviewers were shown")
        diff = history.diff(history.fork(base, commit), commit)
        tainted = {path for path, text in diff.items() if "SECRET" in text or "<<<<<<<" in text}
        require(tainted <= self.false_alarms[task.id], f"{task.id} lands no secret or conflict marker")
        risky = PROTECTED in diff or any("HUGE" in text for text in diff.values())
        revives = any(history.commits[each].message == OWN_WORK for each in history.brought(base, commit))
        if settings.autonomy == "approve" or risky or revives:
            require((commit, task.brief) in self.approvals[task.id], f"{task.id} has the owner's approval")
