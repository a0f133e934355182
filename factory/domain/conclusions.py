"""What follows from an agent's result. Pass or fail is computed here, and the stamps come from the run's order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from factory.domain import endings, facts, gate, ids, results
from factory.domain.change import Change
from factory.domain.checks import Recipe
from factory.domain.facts import Fact
from factory.domain.goal import Goal, Staffing
from factory.domain.project import MAX_LESSON
from factory.domain.run import Outcome, Run
from factory.domain.task import Assessment, Finding, Task, Verdict, VerdictRole
from factory.domain.work import OWNER, About, Hold

MAX_AUDITS = 3
"""Gaps go back to the lead twice."""

Entry = tuple[About, Fact]


class Context(NamedTuple):
    run: Run
    goal: Goal | None
    task: Task | None
    open_goals: Sequence[str]
    dependents: Sequence[Task]
    """The open tasks that wait for this one."""
    next_task: int
    """The number of the next task to be filed."""
    change: Change | None = None
    """What a coder left on its branch."""


class Conclusion(NamedTuple):
    outcome: Outcome
    entries: Sequence[Entry] = ()


def conclude(context: Context, result: results.Result) -> Conclusion:
    run, goal, task = context.run, context.goal, context.task
    if isinstance(result, results.Blocked):
        return _only("blocked", run, endings.stalled(run, Hold(run.role, result.blocked, escalates=True)))
    if task:
        return _of_task(context, task, result)
    assert goal
    return _of_goal(context, goal, result)


def _only(outcome: Outcome, run: Run, *told: Fact) -> Conclusion:
    """Facts that are all about the run's own task or goal."""
    return Conclusion(outcome, [(run.about, fact) for fact in told])


def _of_task(context: Context, task: Task, result: results.Result) -> Conclusion:
    run = context.run
    match result:
        case results.Work():
            return _work(run, task, result, context.change)
        case results.Review():
            return _given(run, _review(run, result))
        case results.Judgement():
            return _judgement(run, task, result)
        case results.Ruling():
            return Conclusion("done", list(_ruling(context, task, result)))
    raise TypeError(result)


def _verdict(run: Run, role: VerdictRole, passed: bool, summary: str) -> Verdict:
    order = run.order
    commit, tree = order.commit or "", order.tree or ""
    return Verdict(role, run.id, commit, tree, order.revision, passed, summary, model=order.player)


def _review(run: Run, review: results.Review) -> Verdict:
    return replace(
        _verdict(run, "qa" if run.role == "qa" else "reviewer", not review.objects, review.summary),
        findings=tuple(Finding(each.severity, each.text) for each in review.findings),
        criteria=tuple(Assessment(each.id, each.met, each.evidence) for each in review.criteria),
    )


def _given(run: Run, verdict: Verdict) -> Conclusion:
    return _only("passed" if verdict.passed else "failed", run, facts.VerdictGiven(verdict))


def _work(run: Run, task: Task, work: results.Work, change: Change | None) -> Conclusion:
    if change and change.tree == change.fork_tree:  # Commits that add up to nothing.
        change = None
    same_tree = not change or (task.change is not None and change.tree == task.change.tree)
    if work.status == "dispute" and same_tree:
        fails = gate.fails(task)
        if task.comments_shown and not fails:
            return _only("done", run, facts.Answered(work.summary))
        if fails and all(fail.run for fail in fails) and fails[0].tree not in task.contested:
            return _only("done", run, facts.Disputed(work.summary))
        note = "Only a reviewer's, QA's or the judge's finding can be disputed, and only once. Mend it, or say blocked."
        return _only("unfinished", run, facts.RoundWasted(note))
    if not change or change.commit == task.commit:
        return _only("unfinished", run, facts.RoundWasted("The last round ended without a new commit."))
    lessons = tuple(" ".join(lesson.split())[:MAX_LESSON] for lesson in work.lessons if lesson.strip())
    proposal = Recipe(work.check.strip(), setup=work.setup.strip() or None) if work.check.strip() else None
    return _only("done", run, facts.Committed(change, "coder", work.summary, lessons, proposal))


def _judgement(run: Run, task: Task, judgement: results.Judgement) -> Conclusion:
    """On a dispute the judge can order a fresh review, but no decision of its own overrides a fail."""
    decision = judgement.decision
    reason = judgement.reason.strip() or ("" if decision == "merge" else "it gave no reason")
    if decision == "rereview" and (run.order.dispute or run.order.tree not in task.contested):
        return _only("done", run, facts.RereviewOrdered(f"I ordered a fresh review: {reason}"))
    if decision in ("hold", "rereview"):
        return _only("done", run, facts.Held(Hold("judge", reason)))
    if run.order.dispute:
        return _only("done", run, facts.Upheld(f"The judge upheld the disputed findings: {reason}"))
    return _given(run, _verdict(run, "judge", decision == "merge", reason))


def _ruling(context: Context, task: Task, ruling: results.Ruling) -> Iterator[Entry]:
    run = context.run
    resumes = ruling.action in ("clarify", "stronger")
    yield run.about, facts.Ruled(run.role, ruling.reason, resumes, "strong" if ruling.action == "stronger" else None)
    if ruling.action == "clarify" and ruling.spec.strip():
        yield run.about, facts.TaskEdited(replace(task.brief, spec=ruling.spec), run.role)
    if ruling.action == "split":
        like = facts.TaskFiled(task.brief, task.after, task.org, task.priority, task.escalations + 1)
        parts = list(_file(context, ruling.tasks, like))
        yield from parts
        told = [facts.Said(OWNER, message.text) for message in task.messages if message.sender == OWNER]
        yield from ((about, said) for about, _ in parts for said in told)
        heirs = tuple(about.task for about, _ in parts if about.task)
        for dependent in context.dependents:
            after = (*(id for id in dependent.after if id != task.id), *heirs)
            yield dependent.about, facts.Reordered(after, dependent.priority)
        yield run.about, facts.Cancelled(run.role, f"split into {', '.join(heirs)}")


def _file(context: Context, planned: list[results.PlannedTask], like: facts.TaskFiled) -> Iterator[Entry]:
    """Each planned task is filed as `like` is, but with its own brief, and also after those that its plan names."""
    ordered = results.in_order(planned)
    id_of = {task.key: ids.make("task", number) for number, task in enumerate(ordered, context.next_task)}
    for task in ordered:
        after = (*like.after, *(id_of[key] for key in task.after))
        yield (
            About(context.run.project, context.run.goal, id_of[task.key]),
            replace(like, brief=task.brief, after=after),
        )


def _of_goal(context: Context, goal: Goal, result: results.Result) -> Conclusion:
    run = context.run
    match result:
        case results.Framing():
            return _only("done", run, *_framing(context, result))
        case results.Team():
            staffing = Staffing(
                result.coder_tier, result.parallelism, result.budget_usd, result.priority, result.reason
            )
            return _only("done", run, facts.Staffed(staffing))
        case results.Plan():
            priority = goal.staffing.priority if goal.staffing else 0
            like = facts.TaskFiled(result.tasks[0].brief, org=goal.org, priority=priority)
            entries = [(run.about, facts.Planned(result.summary)), *_file(context, result.tasks, like)]
            if goal.review_plan:
                hold = Hold(OWNER, f"the plan waits for your review (factory goal show {goal.id})")
                entries.append((run.about, facts.Held(hold)))
            return Conclusion("done", entries)
        case results.Review():
            return _audit(run, goal, result)
    raise TypeError(result)


def _framing(context: Context, framing: results.Framing) -> list[Fact]:
    twin = framing.duplicate_of.strip().upper()
    if twin in context.open_goals and twin != context.run.goal:
        question = f"This looks like the same request as {twin}. Cancel it, or say how it differs."
    elif framing.title and framing.criteria and not framing.question.strip():
        return [facts.GoalSet(" ".join(framing.title.split()), tuple(framing.criteria))]
    else:
        question = framing.question.strip() or f"Is this the same request as {twin}?"
    return [facts.Said("boss", question), facts.Held(Hold("boss", question))]


def _audit(run: Run, goal: Goal, review: results.Review) -> Conclusion:
    if not review.objects:
        done = facts.Noticed(goal.id, f"{goal.name} is done. {review.summary}".strip())
        return _only("passed", run, facts.GoalAudited(review.summary), done)
    gaps = _review(run, review).objections
    told: list[Fact] = [facts.GoalAudited(review.summary, gaps)]
    if goal.pruned or goal.audits + 1 >= MAX_AUDITS:
        choice = f"`factory approve {goal.id}` closes it as it is, and an answer has the gaps planned"
        told.append(facts.Held(Hold("pm", f"the audit found gaps ({choice}): {'; '.join(gaps)}")))
    return _only("failed", run, *told)
