"""A snapshot that a test builds up, and the real plan's answer to it. No process, file or clock is involved."""

import msgspec
from msgspec.structs import replace

from factory.domain import evolve, facts, ids
from factory.domain.change import Change
from factory.domain.checks import Check, Step
from factory.domain.config import Config
from factory.domain.controls import Controls
from factory.domain.goal import Goal, Staffing
from factory.domain.machine import Machine
from factory.domain.plan import plan
from factory.domain.plan.steps import Log, Start
from factory.domain.project import Base, Policy, Project
from factory.domain.run import Order, Run
from factory.domain.snapshot import Snapshot
from factory.domain.task import Brief, Task
from factory.domain.usage import Usage
from factory.domain.work import About, Effort

GB = 1 << 30
ROOMY = Machine(free_memory=64 * GB, load=0.1, free_disk=100 * GB)


class Floor:
    def __init__(self):
        self.now = 1_000_000.0
        self.settings = {"projects": {name: {"repo": f"/{name}", "check": "make test"} for name in "ab"}}
        self.machine, self.controls, self.today = ROOMY, Controls(), Usage()
        self.tasks, self.goals, self.runs = {}, {}, []

    def set(self, **settings):
        self.settings |= settings

    @property
    def config(self):
        return msgspec.convert(self.settings, Config)

    def task(self, stage="todo", project="a", age=0, spent=None, scope=(), **fields):
        id, since = ids.make("task", len(self.tasks) + 1), self.now - age
        effort = Effort(spent=spent or Usage())
        task = Task(id, project, Brief(id, scope=scope), since, since, effort=effort, started=stage != "todo", **fields)
        if stage in ("checking", "reviewing"):
            change = Change(f"commit {id}", f"tree {id}", "base", check="make test", fork_tree="base tree")
            task = replace(task, change=change)
        if stage == "reviewing":
            task = replace(task, check=Check(task.commit, Policy.of(self.config, project).recipe(), passed=True))
        self.tasks[id] = task
        self.log(task.about, facts.TaskFiled(task.brief))
        return id

    def goal(self, spent=None, parallelism=8, budget_usd=1000):
        id, staffing = ids.make("goal", len(self.goals) + 1), Staffing("standard", parallelism, budget_usd, 0)
        goal = Goal(id, "a", "Do it", self.now, self.now, success=("It works",), staffing=staffing, planned=True)
        self.goals[id] = replace(goal, effort=Effort(spent=spent or Usage()))
        return id

    def plan(self):
        """Each base has passed its check."""
        config, base = self.config, Base("main", "base", "base tree")
        projects = {name: Project(name, Policy.of(config, name), base) for name in config.projects}
        order, passed = Order("check", recipe=projects["a"].policy.recipe()), (Step("check", "make test", 0),)
        checks = {(name, base.tree): [Run("R-00000", order, 0, ended=1, steps=passed)] for name in projects}
        snapshot = Snapshot(config, self.controls, projects, self.goals, self.tasks, self.runs, checks=checks)
        return plan(snapshot._replace(machine=self.machine, spent_today=self.today), self.now)

    def tick(self):
        """Carries the plan out, and returns the runs that it started."""
        before = len(self.runs)
        for action in self.plan().actions:
            if isinstance(action, Start):
                run = Run(ids.make("run", len(self.runs) + 1), action.order, self.now, *action.about[:3])
                self.runs.append(run)
                self.log(run.about, facts.RunStarted(run.order))
            elif isinstance(action, Log):
                self.log(action.about, *action.facts)
        return self.runs[before:]

    def started(self):
        return [(run.task, run.role) for run in self.tick()]

    def end(self, run, outcome, **fields):
        self.runs.remove(run)
        self.log(
            run.about, facts.RunEnded(run.role, outcome, runtime=run.order.runtime, **{"detail": outcome} | fields)
        )

    def log(self, about=None, *told):
        about = about or About()
        for event in (facts.Event(self.now, about, fact) for fact in told):
            self.controls = evolve.controls(self.controls, event)
            if about.task:
                self.tasks[about.task] = evolve.task(self.tasks[about.task], event)
            if about.goal:
                self.goals[about.goal] = evolve.goal(self.goals[about.goal], event)

    def wait(self, id):
        return next(wait for wait in self.plan().waits if wait.subject == id)
