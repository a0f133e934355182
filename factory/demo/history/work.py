"""The lives of goals and tasks, told as the facts that a real factory would have logged."""

import difflib
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from factory.demo.history import speech
from factory.demo.history.script import Setback, Sketch, Wish
from factory.demo.history.studio import FOREVER, RUNTIME, Part, Studio
from factory.domain import facts as f
from factory.domain.change import Change
from factory.domain.checks import Check, Step
from factory.domain.config import AgentRole
from factory.domain.goal import Staffing
from factory.domain.process import Process
from factory.domain.project import Landing
from factory.domain.run import Order, Outcome
from factory.domain.spans import HOUR
from factory.domain.task import Assessment, Brief, Finding, Verdict, VerdictRole
from factory.domain.usage import Usage, Window
from factory.domain.work import About, Hold

NOBODY = Process(pid=2**22 + 1, started=0, boot="invented")
"""Above the highest pid that Linux gives."""
MINUTES = {"coder": 5, "reviewer": 1.5, "qa": 2.5, "lead": 2, "pm": 3, "check": 0.6}


def goal(studio: Studio, wish: Wish) -> Part[None]:
    about, log = About(wish.project, studio.next_id("goal")), studio.store.append
    log(about, f.Requested(wish.request, wish.org))
    boss = yield from _run(studio, about, _order("boss"))
    if wish.question:
        log(boss, f.Said("boss", wish.question), f.Held(Hold("boss", wish.question)))
        return
    log(boss, f.GoalSet(wish.title, wish.success))
    team = Staffing("standard", 3, 25, 0, "The tasks touch separate files, so three coders can work at once.")
    log((yield from _run(studio, about, _order("director"))), f.Staffed(team))
    log(
        (yield from _run(studio, about, _order("lead"))),
        f.Planned(f"{len(wish.sketches)} tasks, the shared parts first."),
    )
    filed: list[str] = []
    for sketch in wish.sketches:
        own = _file(studio, sketch._replace(org=wish.org), about.goal, [filed[place] for place in sketch.needs])
        studio.cue(studio.now, _Life(studio, sketch, own).play())
        filed.append(own.subject)
    yield from _until_merged(studio, filed)
    pm = yield from _run(studio, about, _order("pm"), outcome="passed")
    log(pm, f.GoalAudited(f"I ran the merged product and tried each of the {len(wish.success)} criteria. All hold."))


def task(studio: Studio, sketch: Sketch) -> Part[None]:
    yield from _Life(studio, sketch, _file(studio, sketch, None, ())).play()


def _file(studio: Studio, sketch: Sketch, goal: str | None, after: Sequence[str]) -> About:
    about = About(sketch.project, goal, studio.next_id("task"))
    brief = Brief(sketch.title, sketch.spec, sketch.accept, (speech.proof(sketch),), (sketch.path,))
    studio.store.append(about, f.TaskFiled(brief, tuple(after), sketch.org))
    return about


def _until_merged(studio: Studio, tasks: Sequence[str]) -> Part[None]:
    while not all(studio.store.task(id).end for id in tasks):
        yield 60


def _order(role: AgentRole, model: str | None = None) -> Order:
    return Order(role, runtime=RUNTIME, model=model or ("fiction-small" if role == "qa" else "fiction-large"))


def _run(
    studio: Studio,
    about: About,
    order: Order,
    sketch: Sketch | None = None,
    outcome: Outcome | None = "done",
    steps: tuple[Step, ...] = (),
) -> Part[About]:
    """With no outcome, it is still under way when the history ends."""
    dice, log, quiet = studio.dice, studio.store.append, sketch.quiet if sketch else 0
    seconds = round(60 * MINUTES.get(order.role, 0.5) * dice.uniform(0.6, 1.5), 1)
    if not outcome:
        yield max(0, studio.end - studio.now - seconds - quiet)
    about = about._replace(run=(run := studio.next_id("run")))
    usage = _usage(seconds, order.model) if order.runtime else Usage()
    log(about, f.RunStarted(order), f.Launched(NOBODY), f.Claimed(NOBODY))
    if sketch and order.role == "coder":
        log(about, *[speech.DENIAL] * sketch.denials)
    if studio.transcripts:
        output = speech.output(steps) if steps else speech.transcript(order.role, sketch, finished=bool(outcome))
        studio.leave(run, output, studio.now + seconds, usage)
    yield seconds if outcome else FOREVER
    window = Window(0.42, studio.now + 3 * HOUR) if order.runtime else None
    detail = "; ".join(step.summary for step in steps if not step.passed)
    log(about, f.RunEnded(order.role, outcome or "lost", detail, order.runtime, usage, window=window, steps=steps))
    return about


def _usage(seconds: float, model: str | None) -> Usage:
    tokens, price = round(seconds * 1100), 1.1e-6 if model == "fiction-small" else 2e-6
    return Usage(tokens // 20, tokens // 30, tokens, usd=round(tokens * price, 4))


class _Life:
    """One task, from its filing to its merge, or to where its sketch stops."""

    def __init__(self, studio: Studio, sketch: Sketch, about: About) -> None:
        self.studio, self.sketch, self.about = studio, sketch, about
        self.store, self.repository = studio.store, studio.repositories[sketch.project]
        self.task = self.store.task(about.subject)
        self.recipe = self.store.project(sketch.project).policy.recipe(self.task)
        self.model = studio.dice.choice(["fiction-large", "fiction-large", "fiction-small"])
        self.last = False

    def play(self) -> Part[None]:
        yield from _until_merged(self.studio, self.task.after)
        self.fork = self.tip = self.repository.base
        for round, setback in enumerate([*self.sketch.setbacks, None], 1):
            self.last = setback is None
            yield from self._code(round)
            yield from self._check(setback != "check")
            if setback != "check":
                yield from self._review(setback)
        if self.sketch.stops == "approval":
            judge = yield from _run(self.studio, self.about, self._stamped(_order("judge")), self.sketch)
            self.store.append(judge, f.Held(Hold("judge", self.sketch.objection)))
            return
        yield from self._verdict("judge", True)
        if self.sketch.stops != "queue":
            yield from self._land()

    def _outcome(self, role: str, outcome: Outcome) -> Outcome | None:
        return None if self.last and self.sketch.stops == role else outcome

    def _stamped(self, order: Order) -> Order:
        return replace(order, base=self.fork.commit, commit=self.tip.commit, tree=self.tip.tree, revision=1)

    def _code(self, round: int) -> Part[None]:
        sketch = self.sketch
        order = replace(_order("coder", self.model), commit=self.store.task(self.task.id).commit, revision=1)
        coder = yield from _run(self.studio, self.about, order, sketch, self._outcome("coder", "done"))
        text = sketch.after if self.last else f"{sketch.after}# Draft {round}\n"
        self.tip = self.repository.commit(self.studio.now, sketch.title, {sketch.path: text}, self.tip.commit)
        edits = difflib.SequenceMatcher(None, sketch.before.splitlines(), text.splitlines()).get_opcodes()
        lines = sum(b - a + d - c for tag, a, b, c, d in edits if tag != "equal")
        change = Change(self.tip.commit, self.tip.tree, self.fork.commit, (sketch.path,), 1, lines)
        change = replace(change, fork_tree=self.fork.tree, check=self.recipe.check)
        self.store.append(coder, f.Committed(change, "coder", speech.summary(sketch)))

    def _steps(self, passed: bool) -> tuple[Step, ...]:
        check = Step("check", self.recipe.check or "", 0, 21.4, 212)
        if passed:
            return check, Step("proof", self.recipe.proofs[0], 0, 1.2, 4)
        return (replace(check, exit_code=1, tail=speech.failure(self.sketch)),)

    def _check(self, passed: bool) -> Part[None]:
        order, steps = self._stamped(Order("check", recipe=self.recipe)), self._steps(passed)
        outcome = self._outcome("check", "passed" if passed else "failed")
        ran = yield from _run(self.studio, self.about, order, self.sketch, outcome, steps)
        self.store.append(self.about, f.Checked(Check(self.tip.commit, self.recipe, passed, ran.run, steps)))

    def _review(self, setback: Setback | None) -> Part[None]:
        """Side by side."""
        given = len(self.store.task(self.task.id).verdicts)
        self.studio.cue(self.studio.now, self._verdict("reviewer", setback != "reviewer"))
        yield from self._verdict("qa", setback != "qa")
        while len(self.store.task(self.task.id).verdicts) < given + 2:
            yield 10

    def _verdict(self, role: VerdictRole, passed: bool) -> Part[None]:
        assert role != "owner"
        order, sketch = self._stamped(_order(role)), self.sketch
        outcome = self._outcome(role, "passed" if passed else "failed")
        ran = yield from _run(self.studio, self.about, order, sketch, outcome)
        verdict = Verdict(role, ran.run, self.tip.commit, self.tip.tree, 1, passed, model=f"{RUNTIME}/{order.model}")
        met = partial(Assessment, met=True, evidence=speech.evidence(role, sketch))
        verdict = replace(
            verdict,
            summary=speech.VERDICTS[role] if passed else "One case is wrong.",
            findings=() if passed else (Finding("blocker", sketch.objection),),
            criteria=tuple(met(each.id) for each in self.task.brief.criteria) if passed and role != "judge" else (),
        )
        self.store.append(ran, f.VerdictGiven(verdict))

    def _land(self) -> Part[None]:
        """A base that has moved costs another check."""
        id, project, repository, log = self.task.id, self.sketch.project, self.repository, self.store.append
        files, base, tree = {self.sketch.path: self.sketch.after}, self.fork, self.tip.tree
        while base != repository.base or self.sketch.stops:
            base = repository.base
            tried = repository.commit(self.studio.now, f"Try {id}", files, base.commit, self.tip.commit)
            order = Order("check", base.commit, tried.commit, tree := tried.tree, recipe=self.recipe, batch=(id,))
            outcome = self._outcome("landing", "passed")
            yield from _run(self.studio, self.about, order, self.sketch, outcome, self._steps(True))
        case = self.store.case(project, [id], tree)
        assert not case.refusal(), case.refusal()
        message = case.message(case.tasks[0], str(self.store.head()))
        repository.base = merge = repository.commit(
            self.studio.now, f"{message}\n", files, base.commit, self.tip.commit
        )
        checks = tuple(run.id for run in case.outcome.runs)
        log(About(project), f.LandingDecided(Landing(base.commit, merge.commit, tree, (id,), checks)))
        log(self.about, f.Boarded(merge.commit))
        log(About(project), f.Landed())
        log(self.about, f.Merged(merge.commit))
