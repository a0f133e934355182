"""Every part of the gate is needed: take any one out, and a test fails.

The lifecycle keeps most unfit tasks from ever reaching the gate, which hides the loss of a condition from a test of the
whole. So each part has a flawed case that it alone refuses; and the simulation is shown to notice when a rule is taken
from both layers, or when the gate is all that stands in the way.
"""

import ast
import inspect
import textwrap

import pytest
from msgspec.structs import replace

from factory.domain import gate, landing
from factory.domain.change import Change
from factory.domain.checks import Check, Step
from factory.domain.goal import Goal
from factory.domain.landing import Case
from factory.domain.project import Policy
from factory.domain.run import Order, Run
from factory.domain.task import Brief, Task, Verdict
from factory.domain.work import Hold
from tests.simulation.chaos import FAULTS, Violation
from tests.simulation.simulation import Simulation

pytestmark = pytest.mark.simulation

POLICY, HOLD = Policy(check="test", protected=("CLAUDE.md",)), Hold("owner", "wait")
PASSES = {role: Verdict(role, f"run of {role}", "commit", "tree", 1, True) for role in ("reviewer", "qa", "judge")}
TASK = Task(
    *("T-0001", "shop", Brief("Add a file"), 0, 0),
    change=Change("commit", "tree", "fork", ("file",), 1, 1),
    check=Check("commit", POLICY.recipe(), True),
    verdicts=tuple(PASSES.values()),
)
GOAL = Goal("G-001", "shop", "Do it", 0, 0)
GREEN = Run("R-00009", Order("check", tree="merged", recipe=POLICY.recipe()), 0, steps=(Step("check", "test", 0),))
SOUND = Case("merged", [TASK], [GOAL], [GREEN], POLICY, frozen=False)


def with_task(**changes):
    return SOUND._replace(tasks=[replace(TASK, **changes)])


def without(role):
    return with_task(verdicts=tuple(verdict for verdict in TASK.verdicts if verdict.role != role))


FLAWED = {
    "held": with_task(hold=HOLD),
    "with conflict markers": with_task(change=replace(TASK.change, markers=("file",))),
    "red alone": with_task(check=replace(TASK.check, passed=False)),
    "unreviewed": without("reviewer"),
    "untried": without("qa"),
    "unjudged": without("judge"),
    "reviewed by its author": with_task(authors=("run of reviewer",)),
    "failed once": with_task(verdicts=(replace(PASSES["qa"], run="another run", passed=False), *TASK.verdicts)),
    "unapproved": with_task(change=replace(TASK.change, paths=("CLAUDE.md",))),
    "frozen": SOUND._replace(frozen=True),
    "empty": SOUND._replace(tasks=[]),
    "merged already": with_task(end="merged"),
    "of a held goal": SOUND._replace(goals=[replace(GOAL, hold=HOLD)]),
    "of a cancelled goal": SOUND._replace(goals=[replace(GOAL, end="cancelled")]),
    "checked on another tree": SOUND._replace(tree="other"),
}


def admitted():
    return [flaw for flaw, case in FLAWED.items() if not case.refusal()]


def test_the_gate_admits_the_sound_case_and_none_with_a_flaw():
    assert SOUND.refusal() is None
    assert admitted() == []


@pytest.mark.parametrize("name", [condition.name for condition in gate.conditions(TASK, POLICY)])
def test_without_any_one_condition_a_flawed_case_is_admitted(name, monkeypatch):
    drop_condition(name)(monkeypatch)
    assert len(admitted()) == 1


def drop_condition(name):
    whole = gate.conditions
    return instead(gate, "conditions", lambda *args: tuple(each for each in whole(*args) if each.name != name))


def instead(owner, name, stand_in):
    return lambda monkeypatch: monkeypatch.setattr(owner, name, stand_in)


def refusal_source():
    return ast.parse(textwrap.dedent(inspect.getsource(Case.refusal)))


def grounds(source):
    """Each test of an `if`, and each side of an `or`. They are read from the source, so a new one is covered too."""
    tests = [node.test for node in ast.walk(source) if isinstance(node, ast.If)]
    sides = [side for node in ast.walk(source) if isinstance(getattr(node, "op", None), ast.Or) for side in node.values]
    return [ast.unparse(node) for node in (*tests, *sides)]


def drop_ground(ground):
    class Falsify(ast.NodeTransformer):
        def visit(self, node):
            doomed = isinstance(node, ast.expr) and ast.unparse(node) == ground
            return ast.Constant(False) if doomed else self.generic_visit(node)

    scope = dict(vars(landing))
    exec(compile(ast.fix_missing_locations(Falsify().visit(refusal_source())), "<knocked out>", "exec"), scope)
    return instead(Case, "refusal", scope["refusal"])


@pytest.mark.parametrize("ground", grounds(refusal_source()))
def test_without_any_one_ground_for_refusal_a_flawed_case_is_admitted(ground, monkeypatch):
    drop_ground(ground)(monkeypatch)
    assert admitted()


def waive(role):
    whole = gate.missing_passes
    return instead(gate, "missing_passes", lambda task, policy, each: 0 if each == role else whole(task, policy, each))


def passes_bound_to(field):
    def passes(task, role):
        given = [each for each in task.verdicts if each.role == role and each.passed and not each.void]
        return [each for each in given if getattr(each, field) == getattr(task, field)]

    return instead(gate, "passes", passes)


PROVOCATIONS = {"bad code": 0.4, "objection": 0.15, "meddling": 0.3, "last-moment meddling": 1}
"""Only the faults that test the gate, so that a few seeds are enough."""
RULES = {
    "a reviewer": (waive("reviewer"), "has its reviewer's pass"),
    "QA": (waive("qa"), "has its qa's pass"),
    "a judge": (waive("judge"), "has its judge's pass"),
    "passes for this commit": (passes_bound_to("revision"), "pass for this commit"),
    "passes for this revision": (passes_bound_to("commit"), "pass for this commit"),
    "standing fails": (instead(gate, "fails", lambda task: []), "no fail stands"),
    "the scan for secrets": (instead(gate, "blemishes", lambda task: []), "lands no secret"),
    "approval": (instead(gate, "reasons_to_ask", lambda task, policy: []), "has the owner's approval"),
    "a green check": (instead(Step, "passed", True), "passed on the very tree"),
    "the last look at the freeze": (drop_ground("self.frozen"), "while frozen"),
    "the last look at the goal": (drop_ground("goal.hold"), "while the owner holds it"),
    "the last look at holds": (drop_condition("open"), "while the owner holds it"),
}


@pytest.mark.parametrize("rule", RULES)
def test_the_simulation_notices_a_factory_that_does_without(rule, monkeypatch):
    knock_out, promise = RULES[rule]
    knock_out(monkeypatch)
    with pytest.raises(Violation, match=promise):
        for seed in range(1000):
            simulation = Simulation(seed)
            simulation.chaos.rates = dict.fromkeys(FAULTS, 0) | PROVOCATIONS
            simulation.run()
