"""The gate rule on every combination of evidence. What to expect is read off the states' names, not computed."""

from itertools import product

import pytest
from msgspec.structs import replace

from factory.domain import gate, lifecycle
from factory.domain.change import Change, Secret
from factory.domain.checks import Check, Recipe
from factory.domain.landing import Case
from factory.domain.project import Policy
from factory.domain.task import Brief, Task, Verdict
from factory.domain.work import Hold

POLICY = Policy(check="make test", protected=(".ci/",))
CHANGE = Change("commit", "tree", "fork", paths=("app.py",), files=1, lines=1)
RUNS = {"reviewer": "R-00003", "qa": "R-00004", "judge": "R-00005"}
AUTHOR = "R-00001"

CHECKS = {
    "green": Check("commit", Recipe("make test"), True),
    "red": Check("commit", Recipe("make test"), False),
    "missing": None,
    "of an older commit": Check("older", Recipe("make test"), True),
    "of another command": Check("commit", Recipe("true"), True),
    "after another set-up": Check("commit", Recipe("make test", setup="make deps"), True),
}


def verdicts(role):
    good = Verdict(role, RUNS[role], "commit", "tree", 2, True)
    bad = replace(good, passed=False, run=f"{RUNS[role]}0")
    return {
        "yes: a pass": [good],
        "yes: the owner's pass": [replace(good, run=None)],
        "yes: a pass after a fail on another tree": [replace(bad, commit="older", tree="older"), good],
        "yes: a pass after a fail that was set aside": [replace(bad, void=True), good],
        "no: nothing": [],
        "no: a fail": [bad],
        "no: a pass after a fail": [bad, good],
        "no: a fail after a pass": [good, bad],
        "no: a pass after a fail and an empty commit": [replace(bad, commit="older"), good],
        "no: a pass after a fail and a rewording": [replace(bad, revision=1), good],
        "no: a pass of an older commit with the same tree": [replace(good, commit="older")],
        "no: a pass of an older revision": [replace(good, revision=1)],
        "no: a pass that was set aside": [replace(good, void=True)],
        "no: the author's pass": [replace(good, run=AUTHOR)],
    }


def task(check=CHECKS["green"], given=None, **more):
    given = [verdicts(role)["yes: a pass"][0] for role in RUNS] if given is None else given
    fields = {"revision": 2, "change": CHANGE, "authors": (AUTHOR,), "check": check, "verdicts": tuple(given)}
    return Task("T-0001", "shop", Brief("Add a file"), 0, 0, **fields | more)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("approved", [None, ("commit", 2)], ids=["unapproved", "approved"])
def test_only_a_green_check_and_three_passes_open_the_gate_whatever_the_owner_approves(check, approved):
    admitted = 0
    for states in product(*(verdicts(role).items() for role in RUNS)):
        names = [name for name, _ in states]
        candidate = task(CHECKS[check], [verdict for _, given in states for verdict in given], approved=approved)
        expected = check == "green" and all(name.startswith("yes") for name in names)
        assert gate.admits(candidate, POLICY) == expected, names
        assert (lifecycle.of_task(candidate, POLICY).status == "landing") == expected, names
        admitted += expected
    assert admitted == (4**3 if check == "green" else 0)


@pytest.mark.parametrize("runs", list(product("abc", repeat=3)), ids="".join)
def test_the_three_verdicts_come_from_three_runs(runs):
    given = [replace(verdict, run=run) for verdict, run in zip(task().verdicts, runs, strict=True)]
    assert gate.admits(task(given=given), POLICY) == (sorted(runs) == ["a", "b", "c"])


@pytest.mark.parametrize(
    ("candidate", "policy", "unmet"),
    [
        (task(), POLICY, []),
        (task(Check("commit", Recipe(None), True)), Policy(), ["check"]),
        (task(hold=Hold("owner", "wait")), POLICY, ["open"]),
        (task(end="cancelled"), POLICY, ["open"]),
        (task(change=None), POLICY, ["change", "check", "reviewer", "qa", "judge"]),
        (task(change=replace(CHANGE, markers=("app.py",))), POLICY, ["change"]),
        (task(change=replace(CHANGE, secrets=(Secret("app.py", 1, "key", "f"),))), POLICY, ["change"]),
        (task(change=replace(CHANGE, paths=(".ci/run",))), POLICY, ["approval"]),
        (task(change=replace(CHANGE, check_edits=("Makefile: test",))), POLICY, ["approval"]),
        (task(change=replace(CHANGE, lines=2001)), POLICY, ["approval"]),
        (task(), replace(POLICY, approve_all=True), ["approval"]),
        (task(approved=("older", 2)), replace(POLICY, approve_all=True), ["approval"]),
        (task(approved=("commit", 1)), replace(POLICY, approve_all=True), ["approval"]),
        (task(approved=("commit", 2)), replace(POLICY, approve_all=True), []),
        (task(), replace(POLICY, reviewers=2), ["reviewer"]),
        (replace(task(), brief=Brief("Add a file", proofs=("test -e file",))), POLICY, ["check"]),
    ],
)
def test_each_other_condition_closes_the_gate_by_itself(candidate, policy, unmet):
    assert [each.name for each in gate.conditions(candidate, policy) if not each.met] == unmet


def test_an_admitted_task_does_not_land_as_a_tree_that_no_check_has_passed():
    assert "have not passed on the tree" in Case("merged", [task()], [], [], POLICY, frozen=False).refusal()
