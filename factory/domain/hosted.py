"""How events change the parts of a task and a project that only a hosted project uses."""

from msgspec.structs import replace

from factory.domain import facts as f
from factory.domain.project import Project
from factory.domain.pull import COLLABORATOR, Ci
from factory.domain.task import Task
from factory.domain.work import Message

MAX_GIST = 4000
"""Characters of a comment that stay among the task's messages. The coder is shown it whole."""

_UNPUBLISHED = (f.RunStarted, f.Launched, f.Claimed, f.Placed, f.Denied, f.StopAsked, f.RunEnded, f.PullSeen, f.Boarded)


def task(task: Task, fact: f.Fact) -> Task:
    match fact:
        case f.PullSeen(pull):
            return replace(task, pull=pull)
        case f.Commented(ids, text):
            gist = text if len(text) <= MAX_GIST else f"{text[:MAX_GIST]}…"
            task = replace(task, messages=(*task.messages, Message(COLLABORATOR, gist)))
            rounds = task.extra_rounds + (not task.comments)
            return replace(task, comments=(*task.comments, text), heard=task.heard + ids, extra_rounds=rounds)
        case f.RunStarted(order) if order.role == "coder" and task.comments:
            return replace(task, comments_shown=len(task.comments))
        case f.Committed(by="coder") if task.comments:
            return _dealt_with(task)
        case f.Answered(text):
            verdicts = tuple(replace(v, void=True) if v.role == "judge" and v.passed else v for v in task.verdicts)
            task = replace(task, messages=(*task.messages, Message("coder", text)), verdicts=verdicts)
            return replace(_dealt_with(task), rounds=task.rounds + 1, note="")
        case f.Retried() if task.pull and task.pull.ci.state == "late":
            return replace(task, pull=replace(task.pull, ci=Ci()))
    return task


def _dealt_with(task: Task) -> Task:
    """Comments that came while the coder was at work are still to be shown to it."""
    return replace(task, comments=task.comments[task.comments_shown :], comments_shown=0)


def project(project: Project, event: f.Event) -> Project:
    match event.fact:
        case f.HostingSeen(hosting):
            return replace(project, hosting=hosting)
        case f.Published(upto, count):
            project = replace(project, published=upto, unpublished=project.unpublished - count)
            return replace(project, watcher=event.about.run, synced=event.at, unreachable=None)
    about_work = event.about.task or event.about.goal or isinstance(event.fact, f.PolicySet)
    if project.policy.hosted and about_work and not isinstance(event.fact, _UNPUBLISHED):
        return replace(project, unpublished=project.unpublished + 1)
    return project
