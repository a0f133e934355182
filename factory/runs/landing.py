"""Moving a base, in two steps: one transaction decides and logs it, then git carries it out.

Both steps go by the events and not by the views, so an edited view lands nothing.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from factory.domain import facts
from factory.domain.errors import IntegrityError
from factory.domain.landing import Case
from factory.domain.project import Base, Landing, Policy
from factory.domain.run import Run
from factory.domain.task import Task
from factory.domain.work import OWNER, About
from factory.forges.base import BaseMoved, Obstructed
from factory.runs.world import Repository
from factory.store import Store


def decide(store: Store, repository: Repository, name: str, task_ids: Sequence[str], tree: str) -> None:
    """Does nothing if the gate's answer has changed since the plan was made."""
    with store.transaction():
        project = store.project(name)
        try:
            case = _from_events(store, name, task_ids, tree)
        except IntegrityError as error:
            store.append(About(), facts.Frozen(str(error)))
            return
        if case.refusal() or project.landing or not project.base:
            return
        old = project.base.commit
        merges, built = _merge(repository, case, project.base, str(store.head()))
        pull = case.tasks[0].pull if case.policy.hosted and project.hosting.way == "merge" else None
        if built != tree or (pull and (len(case.tasks) > 1 or pull.onto != old)):
            return
        checks = tuple(run.id for run in case.outcome.runs)
        landing = Landing(old, merges[-1], tree, tuple(task_ids), checks, pull.head if pull else None)
        store.append(About(name), facts.LandingDecided(landing))
        for task, merge in zip(case.tasks, merges, strict=True):
            store.append(task.about, facts.Boarded(merge))
        if case.outcome.flaky:
            store.append(About(name), _flakiness(name, task_ids, case.outcome.reds))


def _merge(repository: Repository, case: Case, base: Base, head: str) -> tuple[list[str], str]:
    """A commit for each task, each on top of the one before, and the tree that they come to.

    The trees come from real merges even where they land squashed, since those are what the queue has checked.
    """
    merges, merged, commit, tree = [], base.commit, base.commit, base.tree
    for task in case.tasks:
        message = case.message(_defused(task, repository.secrets) if case.policy.hosted else task, head)
        merged, tree = repository.merge(merged, task.commit or "", message)
        commit = repository.squash(commit, tree, message) if case.policy.squash else merged
        merges.append(commit)
    return merges, tree


def _flakiness(name: str, task_ids: Sequence[str], reds: Sequence[Run]) -> facts.Noticed:
    runs = ", ".join(run.id for run in reds)
    text = f"The check is flaky: the tree that {', '.join(task_ids)} landed as failed in {runs}, and then passed."
    return facts.Noticed(name, text, f"factory watch {reds[0].id}")


def _defused(task: Task, secrets: Sequence[str]) -> Task:
    """GitHub obeys a commit message too."""
    from factory.forges.github.text import defused

    brief = replace(task.brief, title=defused(task.brief.title, secrets))
    return replace(task, summary=defused(task.summary, secrets), brief=brief)


def _from_events(store: Store, name: str, task_ids: Sequence[str], tree: str) -> Case:
    viewed = store.case(name, task_ids, tree)
    policy = store.latest(facts.PolicySet, project=name)
    logged = Case(
        tree,
        [store.replay_task(task.id) for task in viewed.tasks],
        [store.replay_goal(goal.id) for goal in viewed.goals],
        [store.replay_run(run.id) for run in viewed.checks],
        policy.policy if policy else Policy(),
        isinstance(store.latest(facts.Frozen, facts.Unfrozen), facts.Frozen),
    )
    if logged != viewed:
        raise IntegrityError(f"the views of {', '.join(task_ids)} disagree with the log; run `factory audit`")
    return logged


def settle(store: Store, repository: Repository, name: str) -> None:
    """Safe to repeat after a crash at any point: git knows whether the landing has happened."""
    if not (landing := pending(store, name)):
        if store.project(name).landing:
            raise IntegrityError(f"the view of {name} has a landing that the log does not; run `factory audit`")
        return
    try:
        if not repository.has_landed(landing.new):
            repository.land(landing.old, landing.new)
    except (BaseMoved, Obstructed) as refusal:
        if not repository.has_landed(landing.new):
            obstacle = str(refusal) if isinstance(refusal, Obstructed) else None
            finish(store, name, landing, facts.LandingAbandoned(obstacle))
            return
    finish(store, name, landing, facts.Landed())


def pending(store: Store, name: str) -> Landing | None:
    latest = store.latest(facts.LandingDecided, facts.Landed, facts.LandingAbandoned, project=name)
    return latest.landing if isinstance(latest, facts.LandingDecided) else None


def finish(store: Store, name: str, landing: Landing, end: facts.Landed | facts.LandingAbandoned) -> None:
    with store.transaction():
        if pending(store, name) != landing:
            return
        store.append(About(name), end)
        tasks = [store.task(id) for id in landing.tasks]
        landed = isinstance(end, facts.Landed)
        made = end.commit if isinstance(end, facts.Landed) else None
        for task in tasks:
            store.append(task.about, facts.Merged(made or task.merge or "") if landed else facts.Unboarded())
            if not landed and task.goal and store.goal(task.goal).end:
                store.append(task.about, facts.Cancelled(OWNER, f"with its goal {task.goal}"))
        if landed and (learned := [lesson for task in tasks for lesson in task.lessons]):
            project = store.project(name)
            store.append(About(name), facts.LessonsSet(project.lessons_with(learned), project.pinned))
