"""Whatever an agent prints or returns, the answer is a sound result or a complaint."""

import asyncio
import copy
import json
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from factory.domain import results
from factory.domain.errors import BadInput
from factory.domain.packet import Criterion, GoalBrief, Packet, TaskBrief
from factory.runs.jobs import Report
from factory.runs.supervisor.output import cleaned
from factory.runtimes import command

PLANNED = {"key": "a", "title": "A", "spec": "Do.", "criteria": ["Done."], "after": [], "covers": ["C1"], "scope": []}
REVIEW = {
    "summary": "",
    "findings": [{"severity": "note", "text": "Fine."}],
    "criteria": [{"id": "C1", "met": True, "evidence": "Seen."}],
}
SOUND = [
    ("boss", False, {"title": "A", "criteria": ["Done."], "question": "", "duplicate_of": ""}),
    ("director", False, {"coder_tier": "light", "parallelism": 1, "budget_usd": 1, "priority": 0}),
    ("lead", False, {"tasks": [PLANNED, PLANNED | {"key": "b", "after": ["a"]}]}),
    ("lead", True, {"action": "split", "reason": "Too large.", "spec": "", "tasks": [PLANNED]}),
    ("coder", True, {"status": "done", "summary": "", "lessons": ["One."], "check": "", "blocked": ""}),
    ("reviewer", True, REVIEW),
    ("pm", False, REVIEW),
    ("judge", True, {"decision": "merge", "reason": ""}),
]
ODD = st.sampled_from(["", " ", "a", "b", "C1", "true", "\0", "\x1b[2J", "\ud800", "x" * 20_001, 10**30, -1, 1e308])
JSON = st.recursive(
    ODD | st.none() | st.booleans() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def packet(role, on_task):
    criteria = (Criterion("C1", "It works."),)
    goal, task = GoalBrief("G-001", "A goal", "A request", criteria), TaskBrief("T-0001", "A task", "", criteria)
    return Packet(role, "R-00001", goal, task if on_task else None, "", "", "", {})


def places(value):
    """Each container within a value, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize(("role", "on_task", "sound"), SOUND)
@settings(max_examples=100)
@given(edits=st.lists(st.tuples(st.integers(0, 99), st.just(...) | JSON), min_size=1, max_size=2))
def test_a_mangled_result_is_refused_briefly_or_can_be_stored(role, on_task, sound, edits):
    results.parse(packet(role, on_task), raw := copy.deepcopy(sound))
    for number, value in edits:
        if spots := list(places(raw)):
            holder, key = spots[number % len(spots)]
            if value is ...:
                del holder[key]
            else:
                holder[key] = copy.deepcopy(value)
    try:
        result = results.parse(packet(role, on_task), raw)
    except BadInput as complaint:
        assert 0 < len(str(complaint).encode()) < 2000
        return
    assert type(result).model_validate(msgspec.json.decode(msgspec.json.encode(result.model_dump()))) == result
    if isinstance(result, results.Review) and not result.objects:
        assert all(each["met"] is True for each in raw["criteria"])
        assert any(each["id"].strip() == "C1" and each["evidence"].strip() for each in raw["criteria"])
        assert all(each["severity"] == "note" for each in raw["findings"])
    if isinstance(result, results.Judgement):
        assert result.decision == raw["decision"] and not raw.get("blocked")


def result_of(output, chunk=2**16):
    """What the `command` runtime makes of a program's stdout, which arrives in pieces of this size."""
    pieces = (output[start : start + chunk] for start in range(0, len(output), chunk))

    async def read(_limit):
        return next(pieces, b"")

    stdout, observer = SimpleNamespace(read=read), SimpleNamespace(record=lambda entry: entry.text.encode())
    return command._result(asyncio.run(command._last_line(stdout, observer)))


NOISE = st.lists(st.sampled_from([b"\n", b"\r\n", b'{"decision": "merge"}', b"{", b"\xff"]) | st.binary(max_size=9))
OBJECTS = st.dictionaries(st.text(max_size=5), st.text(max_size=9) | st.integers(-9, 9) | st.booleans(), max_size=3)


@given(NOISE, OBJECTS, st.sampled_from([b"", b"\n", b"\r\n", b"\n \n"]), st.integers(1, 40))
def test_the_last_line_is_the_result_whatever_came_before_it_and_however_it_is_split(noise, result, ending, chunk):
    line = json.dumps(result, ensure_ascii=False).encode()
    assert result_of(b"".join([*noise, b"\n", line, ending]), chunk) == result


@given(NOISE, st.sampled_from([b"x", b"]", b"\xff", b"\0", b"\n[]", b"\nnull", b'\n{"a": NaN}', b'\n{"a": "\\ud800"}']))
@example([b'{"decision": "merge"}\n'], b"Done!")
def test_an_earlier_line_never_stands_in_for_a_last_one_that_is_no_result(noise, ending):
    assert result_of(b"".join([*noise, ending])) is None


@pytest.mark.parametrize("padding", [command.MAX_RESULT, 3 * command.MAX_RESULT])
def test_the_end_of_a_line_that_is_too_long_is_no_result(padding):
    assert result_of(b"x" + b" " * padding + b'{"decision": "merge"}') is None


@pytest.mark.parametrize("depth", [10, 300, 600, 900, 100_000])
def test_nesting_of_any_depth_in_an_unknown_field_gives_a_result_or_a_complaint(depth):
    raw = result_of(b'{"decision": "merge", "extra": ' + b"[" * depth + b"]" * depth + b"}")
    if results.complaint(packet("judge", True), raw) is None:
        assert cleaned(Report("done", result=raw), ()).result["decision"] == "merge"
    else:
        assert depth > 10
