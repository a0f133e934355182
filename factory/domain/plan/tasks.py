"""The next step for one task, up to the merge queue."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from factory.domain import facts, lifecycle
from factory.domain.change import Change
from factory.domain.checks import Check, Recipe
from factory.domain.config import AgentRole
from factory.domain.outcomes import TreeOutcome, assess, diagnose
from factory.domain.plan import holds
from factory.domain.plan.steps import CatchUp, Describe, Step, Wait, Want, log
from factory.domain.project import Base, Project
from factory.domain.run import Order, Run, is_agent
from factory.domain.snapshot import Snapshot
from factory.domain.task import Task
from factory.domain.work import FACTORY, Hold


def steps(task: Task, running: Sequence[Run], snapshot: Snapshot, now: float) -> Iterator[Step]:
    project = snapshot.projects[task.project]
    standing = lifecycle.of_task(task, project.policy)
    goal = snapshot.goals.get(task.goal or "")
    if standing.command:
        yield holds.for_the_owner(task, standing, now)
    elif goal and goal.hold and not task.merge:
        yield Wait(task.id, f"its goal {goal.id} is held", lifecycle.of_goal(goal).command)
    elif wait := holds.for_the_project(task, snapshot):
        yield wait
    elif standing.status in ("todo", "checking") and (step := _dependencies(task, snapshot)):
        yield step
    elif standing.status == "checking" and task.change:
        yield from _check(task, task.change, project, snapshot, now)
    elif project.base:
        yield from _agents(task, standing.roles, running, project.base)
        if any(run.role == "coder" for run in running) and not task.change:
            yield from _baseline(task, project.base.commit, project.base.tree, project, snapshot)


def _dependencies(task: Task, snapshot: Snapshot) -> Step | None:
    if dead := [id for id in task.after if id in snapshot.cancelled]:
        rest = tuple(id for id in task.after if id not in dead)
        hold = Hold(FACTORY, f"it depended on {', '.join(dead)}, which was cancelled", escalates=True)
        return log(task.about, facts.Reordered(rest, task.priority), facts.Held(hold))
    if unmerged := [id for id in task.after if id in snapshot.tasks]:
        return Wait(task.id, f"it waits for {', '.join(unmerged)} to merge", f"factory why {unmerged[0]}")
    return None


def _agents(task: Task, roles: Sequence[AgentRole], running: Sequence[Run], base: Base) -> Iterator[Want]:
    """Reviews go side by side. Any other role waits for the task's agents, so that it hears all that they find."""
    if at_work := [run.role for run in running if is_agent(run.role)]:
        if not set(roles) <= set(lifecycle.REVIEWERS):
            return
        roles = list((Counter(roles) - Counter(at_work)).elements())
    tree = task.change.tree if task.change else None
    for role in roles:
        yield Want(task, Order(role, base.commit, task.commit, tree, task.revision, dispute=task.dispute is not None))


def _check(task: Task, change: Change, project: Project, snapshot: Snapshot, now: float) -> Iterator[Step]:
    if change.check != project.policy.check:
        yield Describe(task)
        return
    recipe = project.policy.recipe(task)
    outcome = assess(snapshot.checks_of(task.project, change.tree), recipe, task.retried)
    own = Order("check", change.fork, change.commit, change.tree, recipe=recipe)
    baseline: list[Step] = list(_baseline(task, change.fork, change.fork_tree, project, snapshot))
    on_base = assess(snapshot.checks_of(task.project, change.fork_tree), recipe).steps
    record = log(task.about, facts.Checked(replace(as_check(task, recipe, outcome), baseline=on_base)))
    if outcome.colour == "unknown":
        yield from (Want(task, own), *baseline)
    elif outcome.colour == "green":
        yield from baseline or [record]
    elif (task.proposal and task.approved) or all(step.passed or step.kind == "proof" for step in outcome.steps):
        yield record  # The base cannot pass a proof, nor the check that this task brought.
    else:
        fork = Base("", change.fork, change.fork_tree)
        found: list[Step] = list(investigate(task, own, outcome, fork, snapshot, now))
        base_has_moved = project.base and project.base.commit != change.fork
        if base_has_moved and any(isinstance(step, Wait) for step in found):
            yield CatchUp(task)
        else:
            yield from found or [record]


def _baseline(task: Task, commit: str, tree: str, project: Project, snapshot: Snapshot) -> Iterator[Want]:
    """The check and the proofs on the base, so that reviewers can see what the change made of them."""
    whole = project.policy.recipe(task)
    for recipe in (replace(whole, proofs=()), replace(whole, check=None)):
        if assess(snapshot.checks_of(task.project, tree), recipe).colour == "unknown":
            yield Want(task, Order("check" if recipe.check else "proof", commit, commit, tree, recipe=recipe))


def investigate(
    task: Task, rerun: Order, outcome: TreeOutcome, base: Base, snapshot: Snapshot, now: float
) -> Iterator[Want | Wait]:
    """What must happen before a red check can be blamed on the task. Nothing, once it can."""
    recipe = snapshot.projects[task.project].policy.recipe()
    on_base = assess(snapshot.checks_of(task.project, base.tree), recipe, task.retried)
    diagnosis = diagnose(outcome, on_base, now)
    if diagnosis.check_change:
        yield Want(task, rerun)
    if diagnosis.check_base:
        yield Want(task, Order("check", base.commit, base.commit, base.tree, recipe=recipe))
    if diagnosis.blame == "base":
        failure = next(step for step in on_base.steps if not step.passed)
        reason = f"the base is red without this task too: {failure.summary} (factory watch {on_base.runs[-1].id})"
        command = f'mend the base or the machine, then `factory retry {task.id}`; or `factory reject {task.id} "why"`'
        yield Wait(task.id, reason, command, owner=True)


def as_check(task: Task, recipe: Recipe, outcome: TreeOutcome) -> Check:
    """What goes on the task's record, once the outcome can be put down to it."""
    passed = outcome.colour == "green"
    run = outcome.runs[-1].id if outcome.runs else None
    return Check(task.commit or "", recipe, passed, run, outcome.steps, flaky=outcome.flaky)
