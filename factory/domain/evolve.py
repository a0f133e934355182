"""How an event changes each record that it is about. Folding these over the log gives every view.

What they derive is part of the stored format, since the audit derives it again. So they copy words from facts, and
write none of their own.
"""

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from factory.domain import facts as f
from factory.domain import hosted
from factory.domain.controls import MAX_SETBACKS, Controls, RuntimeState
from factory.domain.facts import Event
from factory.domain.goal import Goal
from factory.domain.project import Project, Trouble
from factory.domain.pull import COLLABORATOR
from factory.domain.run import CHORES, Run
from factory.domain.spans import HOUR
from factory.domain.task import Task, Verdict
from factory.domain.usage import Usage
from factory.domain.work import MAX_FAULTS, OWNER, Conversation, Effort, Message

Work = TypeVar("Work", Task, Goal)

MAX_FREE_CONFLICTS = 3


def born(event: Event) -> Task | Goal | Run | None:
    """The record that this event brings into being, if it does."""
    at, (project, goal, task, run), fact = event
    match fact:
        case f.TaskFiled() if project and task:
            filed = Task(task, project, fact.brief, created=at, moved=at, goal=goal, org=fact.org)
            return replace(filed, priority=fact.priority, after=fact.after, escalations=fact.escalations)
        case f.Requested() if project and goal:
            return Goal(goal, project, fact.request, at, at, fact.org, fact.review_plan, issue=fact.issue)
        case f.RunStarted() if run:
            return Run(run, fact.order, at, project, goal, task)
    return None


def task(task: Task, event: Event) -> Task:
    task = hosted.task(task, event.fact)
    match event.fact:
        case f.RunStarted(order) if order.role == "coder" and event.about.run:
            return replace(_given(task, order.base), started=True, authors=(*task.authors, event.about.run))
        case f.RunEnded() as ended:
            return replace(task, effort=_effort(task.effort, ended, event.at))
        case f.Reordered(after, priority):
            return replace(task, after=after, priority=priority)
        case f.Boarded(merge):
            return replace(task, merge=merge)
        case f.Unboarded():
            return replace(task, merge=None)
    changed = _built(task, event.fact)
    changed = _judged(changed, event.fact)
    changed = _ruled(changed, event)
    changed = _steered(changed, event.fact)
    return task if changed is task else replace(changed, moved=event.at)


def _given(task: Task, base: str | None) -> Task:
    return replace(task, bases=(*task.bases, base)) if base and base not in task.bases else task


def _built(task: Task, fact: f.Fact) -> Task:
    match fact:
        case f.Committed(change, by, summary, lessons, proposal):
            rounds = task.rounds + (by == "coder")
            task = replace(_given(task, change.fork), change=change, started=True, rounds=rounds, note="", dispute=None)
            return replace(
                task,
                summary=summary or task.summary,
                lessons=lessons or task.lessons,
                proposal=proposal or task.proposal,
            )
        case f.Described(change):
            return replace(task, change=change, check=None)
        case f.RoundWasted(note):
            return replace(task, rounds=task.rounds + 1, note=note)
        case f.Checked(check):
            free = bool(check.conflicts) and task.free_conflicts < MAX_FREE_CONFLICTS
            return replace(task, check=check, free_conflicts=task.free_conflicts + free)
        case f.Merged(merge):
            return replace(task, merge=merge, end="merged", hold=None)
        case f.MergedOutside(by, commit):
            return replace(task, merge=commit, end="merged", ended_by=by, hold=None)
    return task


def _judged(task: Task, fact: f.Fact) -> Task:
    tree = task.change.tree if task.change else ""
    match fact:
        case f.VerdictGiven(verdict):
            if verdict.run is None:
                task = _void(task, lambda old: old.role == verdict.role and old.tree == verdict.tree)
                task = replace(task, dispute=None, rounds=task.rounds if verdict.passed else 0)
            return replace(task, verdicts=(*task.verdicts, verdict))
        case f.Disputed(argument):
            return replace(task, dispute=argument, contested=(*task.contested, tree))
        case f.Upheld(note):
            return replace(task, dispute=None, note=note)
        case f.RereviewOrdered(message):
            everyone = task.dispute is None
            task = _void(task, lambda old: old.tree == tree and old.run is not None and (everyone or not old.passed))
            task = replace(task, messages=(*task.messages, Message("judge", message)))
            return replace(task, dispute=None, contested=(*task.contested, tree))
        case f.Approved(commit, revision, false_alarms):
            task = _void(task, lambda old: old.role == "owner" and old.commit == commit)
            return replace(task, approved=(commit, revision), false_alarms=task.false_alarms + false_alarms)
    return task


def _ruled(task: Task, event: Event) -> Task:
    match event.fact:
        case f.TaskEdited(brief, by):
            if by == OWNER:
                task = replace(_void(task, lambda old: not old.passed), dispute=None)
            return replace(task, brief=brief, revision=task.revision + 1)
        case f.Ruled(by, reason, resumes, tier):
            task = replace(task, escalations=task.escalations + 1, messages=(*task.messages, Message(by, reason)))
            if not resumes:
                return replace(task, referral=f"{by}: {reason}")
            return replace(task, hold=None, referral="", extra_rounds=task.extra_rounds + 1, tier=tier or task.tier)
        case f.Retried():
            check = task.check if task.check and (task.check.passed or task.check.conflicts) else None
            return replace(task, rounds=0, extra_rounds=0, free_conflicts=0, retried=event.at, check=check, referral="")
        case f.Released():
            return replace(task, referral="")
    return task


def _void(task: Task, doomed: Callable[[Verdict], bool]) -> Task:
    return replace(task, verdicts=tuple(replace(old, void=True) if doomed(old) else old for old in task.verdicts))


def _steered(work: Work, fact: f.Fact) -> Work:
    match fact:
        case f.Held(hold):
            owners = work.hold and work.hold.by == OWNER  # Only the owner lifts or replaces their own hold.
            return work if owners and hold.by != OWNER else replace(work, hold=hold)
        case f.Released():
            return replace(work, hold=None, effort=replace(work.effort, faults=0, reprieves=0))
        case f.Retried():
            return replace(work, hold=None, effort=replace(work.effort, faults=0, reprieves=0, spent=Usage()))
        case f.Reprieved():
            return replace(
                work, effort=replace(work.effort, faults=MAX_FAULTS - 1, reprieves=work.effort.reprieves + 1)
            )
        case f.Cancelled(by, reason):
            return replace(work, end="cancelled", ended_by=by, last_words=reason)
        case f.Said(sender, text):
            return replace(work, messages=(*work.messages, Message(sender, text)))
    return work


def _spend(effort: Effort, usage: Usage) -> Effort:
    return replace(effort, usage=effort.usage + usage, spent=effort.spent + usage)


def _effort(effort: Effort, ended: f.RunEnded, at: float) -> Effort:
    effort = _spend(effort, ended.usage)
    if ended.role in ("coder", "boss") and ended.runtime and ended.session:
        effort = replace(effort, conversation=Conversation(ended.runtime, ended.session))
    if ended.outcome in ("fault", "lost"):
        return replace(effort, faults=effort.faults + 1, last_fault=f"{ended.role}: {ended.detail}", faulted_at=at)
    return replace(effort, faults=0, reprieves=0) if ended.outcome in ("done", "passed", "failed") else effort


def goal(goal: Goal, event: Event) -> Goal:
    if event.about.task:
        return _goal_of_task(goal, event.about.task, event.fact)
    match event.fact:
        case f.RunEnded() as ended:
            return replace(goal, effort=_effort(goal.effort, ended, event.at), moved=event.at)
        case f.GoalSet(title, success):
            return replace(goal, title=title, success=success)
        case f.Staffed(staffing):
            return replace(goal, staffing=staffing)
        case f.Planned():
            return replace(goal, planned=True)
        case f.Reverted():
            return replace(goal, pruned=True)
        case f.GoalAudited(report, gaps):
            goal = replace(goal, audits=goal.audits + 1, gaps=gaps, moved=event.at)
            return replace(goal, planned=False) if gaps else replace(goal, end="done", last_words=report)
    changed = _steered(goal, event.fact)
    return goal if changed is goal else replace(changed, moved=event.at)


def _goal_of_task(goal: Goal, task: str, fact: f.Fact) -> Goal:
    match fact:
        case f.TaskFiled():
            return replace(goal, tasks=(*goal.tasks, task))
        case f.RunEnded():
            return replace(goal, effort=_spend(goal.effort, fact.usage))
        case f.Cancelled(by) if by in (OWNER, COLLABORATOR):
            return replace(goal, pruned=True)
    return goal


def run(run: Run, event: Event) -> Run:
    match event.fact:
        case f.Launched(process):
            return replace(run, launched=True, process=run.process if run.claimed else process)
        case f.Claimed(process):
            return replace(run, launched=True, claimed=True, process=process)
        case f.Placed(worker):
            return replace(run, worker=worker)
        case f.Denied():
            return replace(run, denials=run.denials + 1)
        case f.StopAsked(reason):
            return replace(run, stop_asked=event.at, detail=reason)
        case f.RunEnded() as ended:
            run = replace(run, ended=event.at, outcome=ended.outcome, detail=ended.detail, usage=ended.usage)
            return replace(run, steps=ended.steps, refused_hosts=ended.refused_hosts)
    return run


def project(project: Project, event: Event) -> Project:
    project, at = hosted.project(project, event), event.at
    match event.fact:
        case f.PolicySet(policy):
            return replace(project, policy=policy)
        case f.BaseSeen(base):
            project = replace(project, synced=at, unreachable=None)
            if base == project.base:
                return project
            lost = project.lost_swaps + project.staked
            return replace(project, base=base, base_since=at, lost_swaps=lost, staked=False, obstructed=None)
        case f.Unreachable(reason):
            return replace(project, unreachable=_again(project.unreachable, reason, at))
        case f.RunEnded("sync" | "land", "fault" | "lost" | "stuck", detail):
            return replace(project, unreachable=_again(project.unreachable, detail, at))
        case f.RunStarted(order) if order.batch:
            return replace(project, staked=True)
        case f.RunEnded(steps=steps) if seconds := [s.seconds for s in steps if s.kind == "check" and s.passed]:
            return replace(project, check_seconds=seconds[0])
        case f.Retried():
            return replace(project, synced=0)  # The owner may just have mended the base.
        case f.LessonsSet(lessons, pinned):
            return replace(project, lessons=lessons, pinned=pinned)
    return _landing(project, event)


def _landing(project: Project, event: Event) -> Project:
    match event.fact:
        case f.LandingDecided(landing):
            return replace(project, landing=landing, staked=True)
        case f.Landed(commit) if project.landing and project.base:
            base = replace(project.base, commit=commit or project.landing.new, tree=project.landing.tree)
            project = replace(project, base=base, base_since=event.at, landing=None, unreachable=None)
            return replace(project, staked=False, lost_swaps=0, obstructed=None)
        case f.LandingAbandoned(obstacle):
            obstructed = _again(project.obstructed, obstacle, event.at) if obstacle else None
            return replace(project, landing=None, obstructed=obstructed, synced=0)
    return project


def _again(earlier: Trouble | None, reason: str, at: float) -> Trouble:
    return Trouble(reason, at, earlier.times + 1 if earlier else 1)


def controls(controls: Controls, event: Event) -> Controls:
    match event.fact:
        case f.Frozen(reason):
            return replace(controls, frozen=reason)
        case f.Unfrozen():
            return replace(controls, frozen=None)
        case f.Paused():
            return replace(controls, paused=True)
        case f.Resumed(None):
            runtimes = {name: RuntimeState(window=state.window) for name, state in controls.runtimes.items()}
            return replace(controls, paused=False, runtimes=runtimes, failed_chores={})
        case f.Resumed(str(runtime)):
            return replace(controls, runtimes=controls.runtimes | {runtime: RuntimeState()})
        case f.Restored(last_ids=last_ids):
            return replace(controls, last_ids=controls.last_ids + last_ids)
        case f.ScheduleSet(name, schedule):
            schedules = controls.schedules | {name: schedule}
            return replace(controls, schedules={name: each for name, each in schedules.items() if each})
        case f.RunEnded(runtime=str(runtime)) as ended:
            state = _runtime(controls.runtimes.get(runtime, RuntimeState()), ended, event.at)
            return replace(controls, runtimes=controls.runtimes | {runtime: state})
        case f.RunEnded(role, outcome, detail) if role in CHORES and not event.about.project:
            failed = {chore: trouble for chore, trouble in controls.failed_chores.items() if chore != role}
            if outcome != "done":
                failed[role] = _again(controls.failed_chores.get(role), detail, event.at)
            return replace(controls, failed_chores=failed)
    return controls


def _runtime(state: RuntimeState, ended: f.RunEnded, at: float) -> RuntimeState:
    """A limit, a dead login or an outage pauses the runtime, so that its other tasks don't each find out."""
    state = replace(state, window=ended.window or state.window)
    paused = state.is_paused(at)
    match ended.outcome:
        case "login":
            return replace(state, reason=ended.detail, until=None)
        case "limit" | "outage" if paused:
            return replace(state, until=state.until and max(state.until, ended.retry_at or 0))
        case "limit" | "outage":
            setbacks = state.setbacks + 1
            until = max(ended.retry_at or 0, at + min(2**setbacks, HOUR))
            return RuntimeState(ended.detail, until if setbacks < MAX_SETBACKS else None, setbacks, state.window)
        case "done" | "passed" | "failed" if not paused:
            return RuntimeState(window=state.window)
    return state
