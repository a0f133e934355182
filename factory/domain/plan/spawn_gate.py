"""The spawn gate: of the runs that are due, which may start now."""

from collections import Counter
from collections.abc import Iterator, Sequence
from operator import itemgetter

from msgspec.structs import replace

from factory.domain import ids, lifecycle, paths
from factory.domain.outcomes import assess
from factory.domain.plan import staffing, upkeep
from factory.domain.plan.steps import Log, Start, Wait, Want
from factory.domain.project import Project
from factory.domain.run import CHECKS, CHORES, Run, is_agent
from factory.domain.snapshot import Snapshot
from factory.domain.spans import HOUR
from factory.domain.task import Task
from factory.domain.text import counted

MB = 1 << 20
SPARE_MEMORY = 512 * MB
"""What a new run must leave free."""
RUN_MEMORY = 400 * MB
"""What a run is assumed to take before it shows in the machine's figures: a supervisor, an agent CLI and its tools."""
RELAY_MEMORY = 80 * MB
"""The same for a run whose job is done on a worker."""
WARM_UP = 20
"""Seconds after which it does."""
AGEING = HOUR
"""Seconds of waiting that are worth one step of priority."""

_FINISHING = {"check": 1, "proof": 1, "judge": 1, "reviewer": 2, "qa": 2}
_RUNS_CODE = ("coder", "qa", "pm", *CHECKS)


def _stage(want: Want) -> int:
    """How far its work is from landing: 0 for the merge queue's check, and 4 for a task that nobody has begun."""
    if want.order.batch:
        return 0
    fresh = isinstance(want.work, Task) and not want.work.started
    return _FINISHING.get(want.order.role, 4 if fresh else 3)


def _under_way(project: Project, snapshot: Snapshot) -> list[Task]:
    """Its tasks that are on their way to the base. None is while that is red: the repair must not wait for them."""
    on_base = snapshot.checks_of(project.id, project.base.tree) if project.base else ()
    if assess(on_base, project.policy.recipe()).colour == "red":
        return []
    begun = (task for task in snapshot.tasks.values() if task.started and task.project == project.id)
    free = (task for task in begun if not snapshot.holds_goal_of(task))
    return [task for task in free if lifecycle.of_task(task, project.policy).status != "held"]


class SpawnGate:
    def __init__(self, snapshot: Snapshot, now: float) -> None:
        self.snapshot, self.config, self.now = snapshot, snapshot.config, now
        self.running = [run for run in snapshot.runs if run.role not in CHORES]
        self.agents = sum(is_agent(run.role) for run in self.running)
        self.under_way = [task for project in snapshot.projects.values() for task in _under_way(project, snapshot)]

    def admit(self, wants: Sequence[Want]) -> Iterator[Start | Wait | Log]:
        for want in self._in_turn(wants):
            if self._is_running(want):
                continue
            step = self._decide(want)
            if isinstance(step, Start):
                project, goal, task, _ = step.about
                self.running.append(Run("", step.order, self.now, project, goal, task))
                self.agents += is_agent(step.order.role)
            yield step

    def _in_turn(self, wants: Sequence[Want]) -> list[Want]:
        """Finishing comes before starting; then the project with the fewest runs; then priority, raised by waiting."""
        share = Counter(run.project for run in self.running)
        turns = []
        for want in sorted(wants, key=lambda want: (_stage(want), -self._priority(want), ids.number(want.work.id))):
            share[want.work.project] += 1
            turns.append(((_stage(want), share[want.work.project]), want))
        return [want for _, want in sorted(turns, key=itemgetter(0))]

    def _priority(self, want: Want) -> int:
        own = want.work.priority if isinstance(want.work, Task) else 0
        return own + int((self.now - want.work.moved) // AGEING)

    def _is_running(self, want: Want) -> bool:
        """Tasks on one base want the same check of it."""
        order = want.order
        return order.role in CHECKS and any(
            (run.project, run.order.tree, run.order.recipe) == (want.work.project, order.tree, order.recipe)
            for run in self.running
        )

    def _decide(self, want: Want) -> Start | Wait | Log:
        work = want.work
        if self.snapshot.controls.paused:
            return Wait(work.id, "the factory is paused", "factory resume", owner=True)
        if work.effort.faults and (due := work.effort.faulted_at + 2 ** (work.effort.faults - 1)) > self.now:
            return Wait(work.id, f"it backs off after a fault in {work.effort.last_fault}", until=due)
        if reason := self._old_base(want) or self._slots(want) or self._neighbours(want):
            return Wait(work.id, reason)
        if reason := self._headroom():
            return Wait(work.id, reason, "factory limits", until=self.now + 5)
        order = replace(want.order, sandboxed=self.config.sandbox == "on")
        if is_agent(order.role):
            return staffing.staff(work, order.role, order, self.running, self.snapshot, self.now)
        return Start(work.about, order)

    def _old_base(self, want: Want) -> str | None:
        """A run that has a commit to start from can do without the newest base."""
        stale = not want.order.commit and upkeep.awaits_fetch(want.work, self.snapshot, self.now)
        return "its repository is being fetched" if stale else None

    def _slots(self, want: Want) -> str | None:
        if is_agent(want.order.role):
            key, limit, taken = "max_agents", self.config.max_agents, self.agents
        else:
            key, limit, taken = "max_checks", self.config.max_checks, len(self.running) - self.agents
        return f"its {want.order.role} waits for a free slot ({key} = {limit})" if taken >= limit else None

    def _neighbours(self, want: Want) -> str | None:
        work = want.work
        if want.order.role in _RUNS_CODE and (ports := set(self.config.projects[work.project].ports)):
            for run in self.running:
                other = self.config.projects.get(run.project or "")
                if other and run.role in _RUNS_CODE and (shared := ports.intersection(other.ports)):
                    return f"it waits its turn at port {min(shared)}"
        return self._other_coders(work) if isinstance(work, Task) and want.order.role == "coder" else None

    def _other_coders(self, task: Task) -> str | None:
        """A task doesn't begin until one with the same files has landed: it would only conflict."""
        coders = [run for run in self.running if run.role == "coder"]
        goal = self.snapshot.goals.get(task.goal or "")
        if goal and goal.staffing and sum(run.goal == goal.id for run in coders) >= goal.staffing.parallelism:
            return f"{goal.id} is staffed with {counted(goal.staffing.parallelism, 'coder')} at once"
        if not task.started and not self.snapshot.projects[task.project].policy.check:
            begun = (
                other.id for other in self.snapshot.tasks.values() if other.project == task.project and other.started
            )
            if founder := next(begun, None) or next((run.task for run in coders if run.project == task.project), None):
                return f"the project has no check yet; it waits for {founder}, which is to propose one"
        rivals = [rival for run in coders if (rival := self.snapshot.tasks.get(run.task or ""))]
        rivals += [] if task.started else self.under_way
        for rival in rivals:
            if rival.project == task.project and paths.overlap(task.brief.scope, rival.brief.scope):
                return f"it waits for {rival.id}, which works on the same files"
        return None

    def _headroom(self) -> str | None:
        """An otherwise idle factory always lets one run through."""
        machine, limits = self.snapshot.machine, self.config.limits
        if not machine or not self.running:
            return None
        warming = sum(self.now - run.started < WARM_UP for run in self.running)
        each = RELAY_MEMORY if self.config.launcher == "nomad" else RUN_MEMORY
        if machine.free_memory - each * (warming + 1) < SPARE_MEMORY:
            return "it waits for free memory"
        if machine.free_disk < limits.min_free_disk_mb * MB:
            return "it waits for free disk (limits.min_free_disk_mb)"
        if machine.load > limits.max_load:
            return "it waits for the load to fall (limits.max_load)"
        return None
