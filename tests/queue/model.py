"""The merge queue on the pure plan. A tree is the set of tasks in it, and a check is a function of that set."""

from msgspec.structs import replace

from factory.domain import evolve, lifecycle
from factory.domain.change import Change
from factory.domain.checks import Check, Step
from factory.domain.config import Config, ProjectConfig
from factory.domain.facts import Event
from factory.domain.plan import plan, queue
from factory.domain.plan.steps import Land, Log, Start
from factory.domain.project import Base, Policy, Project
from factory.domain.run import Order, Run
from factory.domain.snapshot import Candidate, Lineup, Snapshot
from factory.domain.task import Brief, Task, Verdict

POLICY, NOW = Policy("check"), 1000


def tree_of(numbers):
    return " ".join(map(str, sorted({0, *numbers})))


def approved(number):
    commit, tree = f"c{number}", tree_of([number])
    verdicts = tuple(Verdict(role, None, commit, tree, 1, True) for role in ("reviewer", "qa", "judge"))
    task = Task(f"T-{number:04}", "shop", Brief("Work"), number, number, started=True, verdicts=verdicts)
    return replace(task, change=Change(commit, tree, "0", fork_tree="0"), check=Check(commit, POLICY.recipe(), True))


class Queue:
    """Tasks 1 to `size`, which have each passed alone on a green base, played until the queue does nothing more."""

    def __init__(self, size, passes, **settings):
        self.config = Config(projects={"shop": ProjectConfig("/shop", check="check")}, **settings)
        self.tasks = {task.id: task for task in map(approved, range(1, size + 1))}
        self.landed, self.landings, self.runs = [], 0, []
        self._check(Order("check", tree="0", recipe=POLICY.recipe()), lambda _: True)
        for _ in range(1000):
            planned = plan(self._snapshot(), NOW)
            if not [action for action in planned.actions if self._apply(action, passes)]:
                break
        else:
            raise AssertionError("the queue never rests")
        self.checks, self.waits = len(self.runs) - 1, planned.waits
        stands = {int(task.id[2:]): lifecycle.of_task(task, POLICY).status for task in self.tasks.values()}
        self.sent_back = [number for number, status in stands.items() if status == "coding"]

    def _snapshot(self):
        base = tree_of(self.landed)
        project = Project("shop", POLICY, Base("main", base, base))
        checks = {}
        for run in self.runs:
            checks.setdefault(("shop", run.order.tree), []).append(run)
        snapshot = Snapshot(self.config, projects={"shop": project}, tasks=self.tasks, checks=checks)
        ids = [task.id for task in queue.members(project, snapshot)][: self.config.max_batch]
        trees = [tree_of([*self.landed, *(int(id[2:]) for id in ids[: n + 1])]) for n in range(len(ids))]
        return snapshot._replace(lineups={"shop": Lineup(list(map(Candidate, ids, trees, trees)))})

    def _apply(self, action, passes):
        match action:
            case Start(_, order) if order.role == "check":
                self._check(order, passes)
            case Land(_, ids, tree):
                assert [run for run in self.runs if run.order.tree == tree][-1].outcome == "passed"
                self.landed += [int(self.tasks.pop(id).id[2:]) for id in ids]
                self.landings += 1
            case Log(about, told):
                for fact in told:
                    self.tasks[about.task] = evolve.task(self.tasks[about.task], Event(NOW, about, fact))
            case _:
                return False
        return True

    def _check(self, order, passes):
        passed = passes(set(map(int, order.tree.split())))
        run = Run(f"R-{len(self.runs) + 1:05}", order, NOW, "shop", ended=NOW, outcome="passed" if passed else "failed")
        self.runs.append(replace(run, steps=(Step("check", "check", 0 if passed else 1),)))
