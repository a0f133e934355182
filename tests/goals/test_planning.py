"""From a request to a plan, and from merged tasks to a finished goal."""

import pytest

from factory.domain import owner, results
from factory.domain.errors import BadInput
from factory.domain.usage import Usage
from tests.support import repos
from tests.support.office import planned, review


def test_a_goal_goes_from_proposed_to_done_and_closes_with_the_pms_report(office):
    goal, seen = office.desk.ask("shop", "Add a file"), []
    for role in ("boss", "director", "lead", "coder", "pm"):
        office.until(role)
        seen.append(office.status(goal))
    assert office.run("pm").order.base == office.store.task("T-0001").merge
    office.answer("pm", **review() | {"summary": "The file is there."})
    assert seen == ["proposed", "planning", "planning", "active", "active"]
    assert (office.status(goal), office.standing(goal)["reason"]) == ("done", "The file is there.")
    assert office.due() == []


def test_the_boss_asks_and_goes_on_in_the_same_conversation(office):
    goal = office.desk.ask("shop", "Add export")
    office.answer("boss", question="CSV or JSON?")
    asked = office.standing(goal)
    assert (asked["status"], asked["reason"]) == ("held", "boss: CSV or JSON?")
    assert asked["command"].startswith(f"factory answer {goal}")
    assert office.due() == []

    office.shop("answer", goal, "CSV, please")
    job = office.job("boss")
    assert job.session == goal
    assert "CSV, please" in job.packet.follow_up
    office.until("lead")
    assert "CSV, please" in office.prompt("lead")


def test_of_two_like_requests_only_the_later_is_shown_the_other(office):
    first, second = (office.desk.ask("shop", f"Add CSV export{end}") for end in ("", ", please"))
    assert second not in office.prompt("boss", first)
    assert f"{first}: Add CSV export" in office.prompt("boss", second)
    office.answer("boss", second, duplicate_of=first)
    assert first in office.standing(second)["reason"]
    assert office.due() == [("boss", first)]


def test_the_director_staffs_a_goal(office):
    office.desk.ask("shop", "Rename things")
    office.answer("boss")
    office.answer("director", coder_tier="light", parallelism=2, budget_usd=30, priority=1)
    office.answer("lead", tasks=[planned(key) for key in "abc"])
    assert [(run.role, run.order.model) for run in office.agents()] == [("coder", "light")] * 2
    assert office.store.task("T-0001").priority == 1


def test_the_owners_limits_hold_whatever_the_director_asks_for(office):
    office.configure(max_agents=2, budget={"goal_usd": 3}, roles={"coder": {"model": "owners-choice"}})
    goal = office.desk.ask("shop", "Rename things")
    office.answer("boss")
    office.answer("director", coder_tier="strong", parallelism=50, budget_usd=1000)
    office.answer("lead", tasks=[planned(key) for key in "abc"])
    assert [(run.order.model, run.order.allowance.usd) for run in office.agents()] == [("owners-choice", 3)] * 2
    office.usage["coder"] = Usage(usd=3)
    office.answer("coder")
    assert "budget of $3" in office.standing(goal)["reason"]


def test_a_plan_is_validated_by_code(office):
    office.desk.ask("shop", "Two things")
    office.answer("boss", title="Two things", criteria=["One.", "Two."])
    office.until("lead")
    packet, both = office.job("lead").packet, {"covers": ["S1", "S2"]}
    flawed = {
        "cycle": [planned("a", after=["b"], **both), planned("b", after=["a"])],
        "no task covers S2": [planned("a")],
        "criteria": [planned("a", criteria=[], **both)],
        "criteria.0": [planned("a", criteria=[" "], **both)],
        "not the key of a task": [planned("a", after=["ghost"], **both)],
        "more than one task": [planned("a", **both), planned("a")],
        "tasks": [],
    }
    for flaw, tasks in flawed.items():
        with pytest.raises(BadInput, match=flaw):
            results.parse(packet, {"tasks": tasks})


def test_a_plan_under_review_starts_no_coder_until_it_is_approved(office):
    goal = office.shop.json("ask", "Add a file", "--review-plan")["id"]
    office.until("lead")
    office.answer("lead", tasks=[planned("the-first-step")])
    assert (office.due(), office.status(goal)) == ([], "held")
    assert "the-first-step" in office.shop("goal", "show", goal).stdout
    office.shop("approve", goal)
    assert office.due() == [("coder", "T-0001")]


def test_a_request_comes_from_a_file_or_from_stdin(office):
    text = "Add “café”\n\n- with a list"
    (file := office.shop.folder / "request.md").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    office.shop("ask", "--file", file)
    office.shop("ask", "-", input=text)
    assert [office.store.goal(id).request for id in ("G-001", "G-002")] == [text, text]
    file.write_bytes(text.encode("utf-16"))
    assert "UTF-8" in office.shop("ask", "--file", file, expect=2).stderr


def test_cancelling_a_goal_cancels_its_open_tasks_and_no_pm_runs(office):
    goal = office.plan(planned("a"), planned("b", after=["a"]))
    office.until("coder", "T-0002")
    office.desk.cancel(office.store.goal(goal), "changed my mind")
    assert [office.status(id) for id in (goal, "T-0001", "T-0002")] == ["cancelled", "merged", "cancelled"]
    assert office.due() == []


def test_a_held_goal_stops_its_tasks_until_it_is_released(office):
    goal = office.plan(planned("a"))
    assert office.due() == [("coder", "T-0001")]
    office.desk.decide(office.store.goal(goal), lambda work: owner.hold(work, "not now"))
    assert office.due() == []
    office.desk.approve(office.store.goal(goal), None, False)
    assert office.due() == [("coder", "T-0001")]


def test_gaps_go_back_to_the_lead_twice_and_then_to_the_owner(office):
    goal = office.desk.ask("shop", "Add a file")
    for gap in ("No help text.", "No docs."):
        office.until("pm")
        office.answer("pm", **review(gap))
        assert gap in office.prompt("lead")
    office.until("pm")
    office.answer("pm", **review("No tests."))
    assert (office.due(), len(office.store.goal(goal).tasks)) == ([], 3)
    assert "No tests." in office.standing(goal)["reason"]


def test_a_plan_for_a_gap_need_not_cover_what_is_already_met(office):
    office.desk.ask("shop", "Two things")
    office.answer("boss", title="Two things", criteria=["One.", "Two."])
    office.until("lead")
    office.answer("lead", tasks=[planned("both", covers=["S1", "S2"])])
    office.until("pm")
    office.answer("pm", **review("Two is missing."))
    office.answer("lead", tasks=[planned("two", covers=["S2"])])
    assert office.due() == [("coder", "T-0002")]


def test_a_gap_that_the_owner_made_by_cancelling_a_task_is_not_planned_again(office):
    goal = office.plan(planned("a"))
    office.desk.cancel(office.store.task("T-0001"), "not wanted")
    assert "not wanted" in office.prompt("pm")
    office.answer("pm", **review("It is missing."))
    assert (office.due(), office.status(goal)) == ([], "held")
    office.shop("answer", goal, "I do want it after all.")
    assert office.due() == [("lead", goal)]


def test_an_owner_who_is_content_with_the_gaps_closes_the_goal_as_done(office):
    goal = office.plan(planned("a"))
    office.desk.cancel(office.store.task("T-0001"), "not wanted")
    office.answer("pm", blocked="It will not start.")
    office.desk.approve(office.store.goal(goal), None, False)
    office.answer("pm", **review("It is missing."))
    assert f"factory approve {goal}" in office.standing(goal)["reason"]
    office.shop("approve", goal)
    assert (office.due(), office.status(goal)) == ([], "done")
    assert "It is missing." in office.standing(goal)["reason"]


def test_a_first_task_that_fails_the_check_it_proposed_goes_back_to_its_coder(office):
    repos.commit(office.shop.repo, {"test.txt": "BROKEN, like any base that has no tests"})
    office.shop.project(check=None)
    office.world.reload()
    task = office.add()
    office.answer("coder", status="done", check="pytest", setup="pip install pytest")
    office.shop("approve", task)
    office.world.reload()
    assert office.due() == [("coder", task)]
    office.answer("coder", files={"test.txt": "Mended."})
    office.until()
    assert office.status(task) == "merged"
