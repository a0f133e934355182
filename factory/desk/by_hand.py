"""The owner's own changes. They skip the coder's first round, and nothing else: the gate is the same."""

from msgspec.structs import replace

from factory.desk.desk import Desk
from factory.domain import facts
from factory.domain.errors import BadInput, Conflict, Refused
from factory.domain.task import MAX_TITLE, Brief, Task
from factory.domain.work import OWNER


def submit(desk: Desk, project: str, branch: str, brief: Brief) -> str:
    """The branch as it is now; later commits to it are not followed. A blank title becomes its last subject."""
    repository = desk.world.repository(project)
    base = repository.fetch()
    commit = repository.clone.fetch_branch(desk.config.projects[project].repo, branch)
    if repository.clone.tree(commit) == repository.clone.tree(repository.clone.fork(base.commit, commit)):
        raise BadInput(f"{branch} changes nothing that {base.name} lacks; commit your work to a branch of its own")
    subject = next(repository.clone.first_parents(commit)).subject
    brief = replace(brief, title=brief.title or (" ".join(subject.split()) or branch)[:MAX_TITLE])
    return _file(desk, project, brief, base.commit, commit, f"Submitted by the owner, from the branch {branch}.")


def revert(desk: Desk, task: Task, reason: str) -> str:
    if task.end != "merged" or not task.merge:
        instead = "nothing of it has landed" if task.end else f"`factory task cancel {task.id}` stops it"
        raise Refused(f"{task.id} has not merged, so there is nothing to revert; {instead}")
    repository = desk.world.repository(task.project)
    base, title = repository.fetch(), f"Revert {task.id}: {task.brief.title}"[:MAX_TITLE]
    if not repository.clone.contains(task.merge, base.commit):
        raise Refused(
            f"{base.name} no longer holds {task.id}'s commit {task.merge[:12]}, so there is nothing to revert"
        )
    spec = f"Undo {task.id}, which landed as {task.merge}, and change nothing else. {reason}".strip()
    try:
        commit = repository.clone.revert(base.commit, task.merge, f"{title}\n\n{spec}")
    except Conflict as conflict:
        raise Refused(
            f"later changes to {', '.join(conflict.paths[:10])} conflict with undoing {task.id}; give it to a coder"
            f' with `factory task add "Revert {task.id}" --spec "Undo commit {task.merge[:12]}"`'
        ) from conflict
    if repository.clone.tree(commit) == base.tree:
        raise Refused(f"{task.id} has already been undone on {base.name}")
    brief = Brief(title, spec, (f"What {task.id} changed is undone, and what has landed since still works.",))
    if task.goal and not (goal := desk.store.goal(task.goal)).end:
        desk.decide(goal, lambda _: [facts.Reverted(task.id)])
    return _file(desk, task.project, brief, base.commit, commit, f"The owner reverts {task.id}. {reason}".strip())


def _file(desk: Desk, project: str, brief: Brief, base: str, commit: str, summary: str) -> str:
    """One transaction, so that no tick sees the task without its commit and sends a coder to it."""
    brief.validate()
    repository = desk.world.repository(project)
    change = repository.describe(base, commit, desk.config.projects[project].check)
    with desk.writing() as store:
        task = store.task(desk.add_task(project, brief))
        repository.clone.set_branch(task.branch, commit)
        store.append(task.about, facts.Committed(change, OWNER, summary))
    return task.id
