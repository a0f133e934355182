"""From what an agent returns to a verdict."""

import pytest

from factory.domain import evolve, facts, results
from factory.domain.checks import Step
from factory.domain.conclusions import Context, conclude
from factory.domain.errors import BadInput
from factory.domain.packet import Packet, TaskBrief
from factory.domain.run import Order
from factory.domain.task import Brief, Task
from factory.domain.work import About

BRIEF = Brief("Add a file", accept=("It exists.", "It is short."))
MET = [{"id": id, "met": True, "evidence": "Seen."} for id in ("C1", "C2")]
PASS = {"summary": "", "findings": [], "criteria": MET}


def parse(role, raw):
    task = TaskBrief("T-0001", BRIEF.title, "", BRIEF.criteria)
    return results.parse(Packet(role, "R-00001", None, task, instructions="", prompt="", follow_up="", schema={}), raw)


def verdicts(role, raw):
    order = Order(role, commit="commit", tree="tree", revision=3)
    run = evolve.born(facts.Event(0, About("shop", None, "T-0001", "R-00001"), facts.RunStarted(order)))
    context = Context(run, None, Task("T-0001", "shop", BRIEF, 0, 0), (), (), 2)
    entries = conclude(context, parse(role, raw)).entries
    return [fact.verdict for _, fact in entries if isinstance(fact, facts.VerdictGiven)]


@pytest.mark.parametrize("role", ["reviewer", "qa"])
@pytest.mark.parametrize(
    ("change", "passed"),
    [
        ({}, True),
        ({"findings": [{"severity": "note", "text": "Rejected a rename."}]}, True),
        ({"summary": "Approved. All criteria met.", "findings": [{"severity": "blocker", "text": "approved"}]}, False),
        ({"criteria": [MET[0], MET[1] | {"met": False}], "passed": True}, False),
        ({"criteria": [*MET, MET[0] | {"met": False}]}, False),
    ],
)
def test_a_pass_is_computed_from_findings_and_criteria_and_never_from_words(role, change, passed):
    assert [verdict.passed for verdict in verdicts(role, PASS | change)] == [passed]


@pytest.mark.parametrize(
    "raw",
    [
        None,
        "Approved!",
        [PASS],
        {},
        {"summary": "Approved."},
        {"summary": "", "criteria": MET},
        PASS | {"criteria": []},
        PASS | {"criteria": MET[:1]},
        PASS | {"criteria": [MET[0], MET[0]]},
        PASS | {"criteria": [MET[0], MET[1] | {"id": "C3"}]},
        PASS | {"criteria": [MET[0], MET[1] | {"evidence": " "}]},
        PASS | {"criteria": [MET[0], MET[1] | {"met": "false"}]},
        PASS | {"findings": [{"severity": "critical", "text": "It crashes."}]},
        PASS | {"blocked": True},
    ],
)
def test_a_review_that_is_missing_malformed_or_incomplete_is_invalid(raw):
    with pytest.raises(BadInput):
        parse("reviewer", raw)


@pytest.mark.parametrize(
    ("raw", "passed"),
    [
        ({"decision": "merge", "reason": ""}, [True]),
        ({"decision": "reject", "reason": "It would be approved, and I would merge, but for the crash."}, [False]),
        ({"decision": "hold", "reason": "approved"}, []),
        ({"decision": "rereview", "reason": "approved"}, []),
        ({"decision": "merge", "blocked": "I cannot read the diff."}, []),
    ],
)
def test_only_the_judges_decision_to_merge_is_a_pass(raw, passed):
    assert [verdict.passed for verdict in verdicts("judge", raw)] == passed


def test_the_factory_stamps_a_verdict_whatever_the_agent_claims():
    (verdict,) = verdicts("qa", PASS | {"role": "judge", "run": "R-00009", "commit": "other", "revision": 9})
    assert (verdict.role, verdict.run, verdict.commit, verdict.revision) == ("qa", "R-00001", "commit", 3)


@pytest.mark.parametrize(
    ("step", "passed"),
    [
        (Step("check", "make", 0, tests=3), True),
        (Step("check", "make", 0, tests=None), True),
        (Step("check", "make", 0, tests=0), False),
        (Step("check", "make", 1, tests=3), False),
        (Step("check", "make", 0, tests=3, timed_out=True), False),
    ],
)
def test_a_check_passes_unless_it_fails_times_out_or_says_that_it_ran_no_tests(step, passed):
    assert step.passed == passed
