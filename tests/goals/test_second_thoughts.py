"""What the owner does to a goal in mid-course is not undone, or taken for a go-ahead."""

import pytest

from factory.domain import owner
from tests.support.office import planned, review


def test_a_task_that_the_owner_reverted_is_not_planned_again_unasked(office):
    goal = office.plan(planned("a"), planned("b", after=["a"]))
    office.until("coder", "T-0002")
    office.shop("revert", "t1")
    office.until("pm")
    office.answer("pm", **review("A is missing."))
    assert (office.status(goal), office.due()) == ("held", [])


def test_holding_a_goal_does_not_erase_the_pms_question(office):
    goal = office.plan(planned("a"), planned("b"))
    office.shop("task", "cancel", "t2")
    office.until("pm")
    office.answer("pm", **review("B is missing."))
    office.shop("hold", goal), office.shop("approve", goal)
    assert (office.status(goal), office.due()) == ("done", [])


def test_an_answer_is_no_approval_of_a_plan(office):
    goal = office.plan(planned("a"), review_plan=True)
    assert "factory tell" in office.shop("answer", goal, "No, plan it again.", expect=4).stderr
    assert office.due() == []


def test_a_held_goal_keeps_no_other_task_from_its_files(office):
    goal = office.plan(planned("a", scope=["README.md"]))
    office.run("coder")
    office.shop("hold", goal)
    urgent = office.add("Urgent", scope=("README.md",))
    assert office.due() == [("coder", urgent)]


@pytest.mark.parametrize("rejections", [0, 1])
def test_the_owner_hears_once_of_each_commit_that_needs_approval(office, rejections):
    office.shop.project(autonomy="approve")
    office.world.reload()
    task = office.store.task(office.add())
    office.until()
    for _ in range(rejections):
        office.now += 60
        office.desk.decide(task, lambda now: owner.verdict(now, "owner", False, "Again.", None))
        office.until()
    office.now += 60
    office.until()
    assert [each.command for each in office.shop.facts("noticed")] == ["factory approve T-0001"] * (1 + rejections)
