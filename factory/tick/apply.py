"""Carrying out one action of a plan. Intent is logged before the effect."""

from msgspec.structs import replace

from factory.domain import facts
from factory.domain.errors import Conflict, FactoryError
from factory.domain.plan import queue
from factory.domain.plan.steps import Action, CatchUp, Describe, Kill, Land, Log, Recur, Settle, Start, Stop
from factory.domain.run import Order, Run, is_agent
from factory.domain.task import Task
from factory.domain.work import FACTORY, About, Hold
from factory.guard.roles import load_role
from factory.runs.world import World
from factory.store import Store
from factory.tick.reap import launch


def apply(action: Action, store: Store, world: World) -> None:
    match action:
        case Start(about, order):
            _start(store, world, about, order)
        case Stop(run, reason):
            stop(store, world, run, reason)
        case Kill(run):
            world.launcher.kill(run)
        case Log(about, told):
            with store.transaction():
                if not store.work(about.subject).end:
                    store.append(about, *told)
        case CatchUp(task):
            _catch_up(store, world, task)
        case Describe(task):
            _describe(store, world, task)
        case Land() | Settle():
            _land(store, world, action)
        case Recur(name, skip):
            _recur(store, name, skip)


def _start(store: Store, world: World, about: About, order: Order) -> None:
    if is_agent(order.role) and not order.model:
        order = replace(order, model=load_role(order.role).tier)
    with store.transaction():
        id = store.next_id("run")
        store.append(about._replace(run=id), facts.RunStarted(order))
    launch(store, world, store.run(id))


def stop(store: Store, world: World, run: Run, reason: str) -> None:
    with store.transaction():
        run = store.run(run.id)
        if run.ended is not None or run.stop_asked is not None:
            return
        store.append(run.about, facts.StopAsked(reason))
    world.launcher.stop(run)


def _land(store: Store, world: World, action: Land | Settle) -> None:
    from factory.runs import landing

    try:
        repository = world.repository(action.project)
        if isinstance(action, Land):
            landing.decide(store, repository, action.project, action.tasks, action.tree)
        else:
            landing.settle(store, repository, action.project)
    except (FactoryError, OSError) as error:
        failure = facts.LandingAbandoned(str(error)) if isinstance(action, Land) else facts.Unreachable(str(error))
        store.append(About(action.project), failure)


def _catch_up(store: Store, world: World, task: Task) -> None:
    project = store.project(task.project)
    assert project.base and task.commit
    fact: facts.Fact
    try:
        repository = world.repository(task.project)
        commit, _ = repository.merge(task.commit, project.base.commit, f"Merge {project.base.name} into {task.branch}")
        fact = facts.Committed(repository.adopt(task, project.base.commit, commit, project.policy.check), FACTORY)
    except Conflict as conflict:
        fact = queue.conflict(task, project, conflict.paths)
    except (FactoryError, OSError) as error:
        fact = facts.Held(Hold(FACTORY, f"the base could not be merged into it: {error}"))
    _log_unless_moved(store, task, fact)


def _describe(store: Store, world: World, task: Task) -> None:
    assert task.change
    fact: facts.Fact
    try:
        check = store.project(task.project).policy.check
        change = world.repository(task.project).describe(task.change.fork, task.change.commit, check, task.bases)
        fact = facts.Described(change)
    except (FactoryError, OSError) as error:
        fact = facts.Held(Hold(FACTORY, f"its commit could not be read: {error}"))
    _log_unless_moved(store, task, fact)


def _log_unless_moved(store: Store, task: Task, fact: facts.Fact) -> None:
    with store.transaction():
        if store.task(task.id).commit == task.commit:
            store.append(task.about, fact)


def _recur(store: Store, name: str, skip: bool) -> None:
    from factory.domain.cron import next_after

    with store.transaction():
        if not (schedule := store.controls().schedules.get(name)):
            return
        schedule = replace(schedule, due=next_after(schedule.cron, store.clock()))
        if not skip:
            schedule = replace(schedule, last_goal=store.next_id("goal"))
            store.append(About(schedule.project, schedule.last_goal), facts.Requested(schedule.request))
        store.append(About(), facts.ScheduleSet(name, schedule))
