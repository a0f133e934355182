"""A Shop whose runs start no process: the test answers each one. The tick, log, packets, git and gate are real.

office.desk.ask("shop", "Add a file")
office.answer("boss", title="A file", criteria=["It is there."])
office.until("pm")  # Everyone else agrees, up to the pm's run.
"""

from factory.desk import Desk
from factory.domain import results
from factory.domain.checks import Step
from factory.domain.run import CHECKS, is_agent
from factory.domain.task import Brief
from factory.domain.usage import Usage
from factory.reports import listings
from factory.runs import assembly, recorder
from factory.runs.jobs import Report
from factory.tick.tick import tick
from tests.support import repos

NOTHING = Usage()


def planned(key, **more):
    return {"key": key, "title": key, "spec": f"Build {key}.", "criteria": ["It works."], "covers": ["S1"], **more}


def review(*blockers, ids=("C1", "S1")):
    return {
        "summary": "Looked.",
        "findings": [{"severity": "blocker", "text": text} for text in blockers],
        "criteria": [{"id": id, "met": True, "evidence": "Seen."} for id in ids],
    }


AGREEABLE = {
    "boss": {"title": "Do as asked", "criteria": ["It works."]},
    "director": {"coder_tier": "standard", "parallelism": 4, "budget_usd": 50},
    "lead": {"tasks": [planned("build")]},
    "coder": {"status": "done", "summary": "Did it."},
    "reviewer": review(),
    "qa": review(),
    "judge": {"decision": "merge", "reason": "Sound."},
    "pm": review(),
}


class _Launcher:
    def start(self, run):
        return None

    def is_alive(self, run):
        return True

    stop = kill = start


class Office:
    def __init__(self, shop, now=1_800_000_000):
        self.shop, self.desk, self.now = shop, Desk(shop.home), now
        self.store, self.world = self.desk.store, self.desk.world
        self.store.clock = lambda: self.now
        self.world.launcher, self.world.machine = _Launcher(), lambda: None
        self.usage = {}
        """What each run of a role reports."""

    def configure(self, **settings):
        self.shop.configure(**settings)
        self.world.reload()

    def add(self, title="Add a file", *, project="shop", org=None, after=(), **brief):
        return self.desk.add_task(project, Brief(title, **brief), after, org)

    def agents(self):
        """The agents' runs that are under way, once the factory has done all that it can without them."""
        while True:
            tick(self.store, self.world)
            running = self.store.active_runs()
            stopping = [run for run in running if run.stop_asked is not None]
            checks = [run for run in running if run.role in CHECKS and run not in stopping]
            if not stopping and not checks:
                return [run for run in running if is_agent(run.role)]
            for run in stopping:
                recorder.record(self.store, run.id, Report("stopped"))
            for run in checks:
                recorder.record(self.store, run.id, Report("done", steps=self._checked(run)))

    def _checked(self, run):
        red = self._git(run, "grep", "-l", "BROKEN", run.order.tree, check=False)
        return tuple(Step(kind, command, int(bool(red)), tests=1) for kind, command in run.order.recipe.commands)

    def due(self):
        return [(run.role, run.about.subject) for run in self.agents()]

    def run(self, role, subject=None):
        found = [run for run in self.agents() if run.role == role and subject in (None, run.about.subject)]
        assert found, f"no {role} is at work: {self.due()}, {listings.open_work(self.store, 100)}"
        return found[0]

    def job(self, role, subject=None):
        return assembly.agent_job(self.store, self.world, self.run(role, subject), role)

    def prompt(self, role, subject=None):
        return self.job(role, subject).packet.prompt

    def answer(self, role, subject=None, /, files=None, **result):
        """With no result, an agreeable one. A coder that is done commits `files`, or a file of its own."""
        self._answer(self.run(role, subject), files, result or AGREEABLE[role])

    def _answer(self, run, files, raw):
        packet = assembly.agent_job(self.store, self.world, run, run.role).packet
        change = self._commit(run, files or {f"{run.task}.txt": run.id}) if raw.get("status") == "done" else None
        report = Report("done", usage=self.usage.get(run.role, NOTHING), session=run.holder)
        recorder.record(self.store, run.id, report, results.parse(packet, raw), change)

    def _commit(self, run, files):
        parent = run.order.commit or run.order.base
        entries = {line.partition("\t")[2]: line for line in self._git(run, "ls-tree", parent).splitlines()}
        for name, text in files.items():
            entries[name] = f"100644 blob {self._git(run, 'hash-object', '-w', '--stdin', input=text)}\t{name}"
        tree = self._git(run, "mktree", input="\n".join(entries.values()))
        commit = self._git(run, "commit-tree", "-p", parent, "-m", "Work", tree)
        check = self.store.project(run.project).policy.check
        return self.world.repository(run.project).adopt(self.store.task(run.task), run.order.base, commit, check)

    def _git(self, run, *args, **options):
        return repos.git(self.shop.home.clone(run.project), *args, **options)

    def until(self, role=None, subject=None):
        """Answer agreeably until this role is at work or, with none, until nothing can move."""
        while running := self.agents():
            if any(run.role == role and subject in (None, run.about.subject) for run in running):
                return
            for run in running:
                self._answer(run, None, AGREEABLE[run.role])
        assert role is None, f"no {role} came due: {listings.open_work(self.store, 100)}"

    def plan(self, *tasks, **options):
        """A goal, as far as its first coders."""
        id = self.desk.ask("shop", "Make the shop better", **options)
        self.until("lead", id)
        self.answer("lead", id, tasks=list(tasks))
        return id

    def standing(self, id):
        """`{status, reason, command, ...}`, as the owner sees it."""
        self.agents()
        listed = listings.goals if id.startswith("G") else listings.tasks
        return next(each for each in listed(self.store, -1) if each["id"] == id)

    def status(self, id):
        return self.standing(id)["status"]
