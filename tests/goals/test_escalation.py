import pytest

from factory.domain.errors import BadInput
from tests.support.office import planned

BROKEN = {"a.txt": "BROKEN"}


def test_a_blocked_task_goes_to_the_lead_then_the_director_then_the_owner(office):
    office.plan(planned("a"))
    office.answer("coder", blocked="There is no key for the bank.")
    assert "no key for the bank" in office.prompt("lead")
    office.answer("lead", action="escalate", reason="I cannot issue keys.")
    assert "I cannot issue keys." in office.prompt("director")
    office.answer("director", action="escalate", reason="Give it a key, or let it use a fake.")

    assert office.due() == []
    rulings = [(ruling.by, ruling.reason) for ruling in office.shop.facts("ruled")]
    assert rulings == [("lead", "I cannot issue keys."), ("director", "Give it a key, or let it use a fake.")]
    inbox = office.shop("inbox", expect=None).stdout
    assert "Give it a key, or let it use a fake." in inbox
    assert "factory answer T-0001" in inbox
    office.shop("answer", "T-0001", "Use a fake.")
    assert "Use a fake." in office.job("coder").packet.follow_up


def test_each_ruling_buys_one_round_and_each_role_rules_once(office):
    office.configure(max_rounds=1)
    office.plan(planned("a"))
    office.answer("coder", files={"a.txt": "BROKEN 1"})
    office.answer("lead", action="clarify", reason="Don't write that word.", spec="Write a kinder word.")
    follow_up = office.job("coder").packet.follow_up
    assert "Don't write that word." in follow_up
    assert "Write a kinder word." in follow_up
    office.answer("coder", files={"a.txt": "BROKEN 2"})
    office.answer("director", action="stronger", reason="It is hard.")
    assert office.run("coder").order.model == "strong"
    office.answer("coder", files={"a.txt": "BROKEN 3"})
    assert office.due() == []
    assert office.standing("T-0001")["command"] == "factory retry T-0001"


def test_the_owners_answer_moves_a_task_that_ran_out_of_rounds(office):
    office.configure(max_rounds=1)
    office.plan(planned("a"))
    office.answer("coder", files=BROKEN)
    for role in ("lead", "director"):
        office.answer(role, action="escalate", reason="Which word is wanted?")
    office.shop("answer", "T-0001", "Any other.")
    assert "Any other." in office.prompt("coder")


def test_a_split_replaces_the_task_for_those_that_wait_and_cannot_be_split_again(office):
    office.plan(planned("big"), planned("last", after=["big"]))
    office.shop("tell", "t1", "Leave the billing table alone.")
    office.answer("coder", blocked="Too large.")
    halves = [planned("one"), planned("two", after=["one"])]
    office.answer("lead", action="split", reason="In halves.", tasks=halves)
    assert "split into T-0003, T-0004" in office.standing("T-0001")["reason"]
    assert office.store.task("T-0002").after == ("T-0003", "T-0004")
    assert "Leave the billing table alone." in office.prompt("coder", "T-0003")

    office.answer("coder", "T-0003", blocked="Still too large.")
    with pytest.raises(BadInput, match="only the lead splits"):
        office.answer("director", action="split", reason="In quarters.", tasks=halves)
    office.answer("director", action="clarify", reason="It is not.")
    office.until()
    assert (office.shop.landed(), office.status("G-001")) == (["T-0003", "T-0004", "T-0002"], "done")


def test_a_lead_that_is_itself_blocked_passes_the_task_up(office):
    office.plan(planned("a"))
    office.answer("coder", blocked="Stuck.")
    office.answer("lead", blocked="So am I.")
    assert office.due() == [("director", "T-0001")]


def test_a_task_without_a_goal_goes_straight_to_the_owner(office):
    task = office.add()
    office.answer("coder", blocked="Stuck.")
    assert (office.due(), office.standing(task)["reason"]) == ([], "coder: Stuck.")
