"""The owner works in a task's checkout by hand, and then hands it back to the gate."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from factory.desk.desk import Desk
from factory.domain import facts, owner
from factory.domain.errors import FactoryError, Refused
from factory.domain.task import Task
from factory.domain.text import shorten
from factory.domain.work import OWNER, About, Hold
from factory.git import checkout
from factory.host.locks import held
from factory.runs import assembly, cleaner
from factory.runs.supervisor.workspace import Workspace
from factory.tick import driver


def begin(desk: Desk, task: Task) -> Path:
    """Returns the checkout, with its work saved and nothing in it that would make git run an agent's code."""
    owner.require_open(task)
    _see_base(desk, task.project)
    hold = Hold(OWNER, "taken over by hand", how="takeover")
    desk.decide(task, lambda now: [] if now.hold == hold else [facts.Held(hold)])
    driver.halt(desk.store, desk.world, "the owner took it over", task.id)
    with _saved_after(desk, desk.store.task(task.id)) as workspace:
        workspace.prepare(reuse=True)
    checkout.disarm(workspace.checkout)
    return workspace.checkout


def finish(desk: Desk, task: Task) -> bool:
    """Returns whether there was a new commit. It faces the check and every verdict, as a coder's would."""
    owner.require_open(task)
    if not (task.hold and task.hold.how == "takeover" and (desk.home.workspace(task.id) / "checkout").exists()):
        raise Refused(f"{task.id} has not been taken over; `factory takeover {task.id}` does that")
    driver.halt(desk.store, desk.world, "the owner took it over", task.id)
    _see_base(desk, task.project)  # The owner may have merged a newer one in.
    with _saved_after(desk, task) as workspace:
        workspace.mend()
        state = workspace.repository.state()
    if state.uncommitted:
        paths = shorten(", ".join(state.uncommitted), 300)
        raise Refused(f"{workspace.checkout} has uncommitted changes ({paths}); commit or remove them")
    told: list[facts.Fact] = []
    if state.head != task.commit:
        check = desk.store.project(task.project).policy.check
        change = desk.world.repository(task.project).adopt(task, workspace.source.base, state.head, check)
        told += (
            [facts.Committed(change, OWNER, "The owner finished it by hand.")]
            if change.tree != change.fork_tree
            else []
        )
        if task.change and not told:
            raise Refused(f"the checkout is now the same as the base; `factory task cancel {task.id}` ends the task")
    desk.decide(task, lambda _: [*told, facts.Released()])
    return bool(told)


def _see_base(desk: Desk, name: str) -> None:
    """Out of reach, or in the middle of a landing, the base that is known will do."""
    known = desk.store.project(name).base
    try:
        base = desk.world.repository(name).fetch()
    except FactoryError:
        if not known:
            raise
        return
    with desk.writing() as store:
        if base != known and (project := store.project(name)).base == known and not project.landing:
            store.append(About(name), facts.BaseSeen(base))


@contextmanager
def _saved_after(desk: Desk, task: Task) -> Iterator[Workspace]:
    """What the checkout holds after the block goes under `refs/factory/saved/TASK/owner-EVENT/`."""
    name = f"{OWNER}-{desk.store.head().seq}"
    with held(desk.home.lock(task.id), wait=True), tempfile.TemporaryDirectory(dir=desk.home.root) as scratch:
        site = assembly.site(desk.world, task.project, task.id, name)._replace(output=Path(scratch, name))
        source = assembly.with_saved_commits(desk.store, desk.world, task, cleaner.source(desk.store, desk.world, task))
        with Workspace(source, site) as workspace:
            yield workspace
            workspace.export()
        cleaner.receive(desk.home, task, site)
