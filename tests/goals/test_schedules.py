import pytest

from factory.desk import schedules
from factory.domain.errors import BadInput
from factory.domain.plan.upkeep import DEEP_QUEUE
from factory.reports import listings


def goals_after(office, minutes):
    office.now += 60 * minutes
    office.agents()
    return [goal["id"] for goal in listings.goals(office.store)]


def test_a_request_recurs_but_not_while_its_last_goal_is_open(office):
    schedules.add(office.desk, "tidy", "shop", "*/15 * * * *", "Tidy up")
    assert goals_after(office, 14) == []
    assert goals_after(office, 1) == ["G-001"]
    assert "Tidy up" in office.prompt("boss")
    assert goals_after(office, 15) == ["G-001"]
    office.until()
    assert goals_after(office, 1) == ["G-001"]
    assert goals_after(office, 14) == ["G-001", "G-002"]


def test_the_turns_missed_in_a_week_off_are_one_request(office):
    schedules.add(office.desk, "tidy", "shop", "*/15 * * * *", "Tidy up")
    assert goals_after(office, 7 * 24 * 60) == ["G-001"]
    office.desk.cancel(office.store.goal("G-001"), "")
    assert goals_after(office, 1) == ["G-001"]


def test_upkeep_yields_to_a_deep_queue(office):
    schedules.add(office.desk, "tidy", "shop", "*/15 * * * *", "Tidy up")
    tasks = [office.add() for _ in range(DEEP_QUEUE)]
    assert goals_after(office, 15) == []
    office.desk.cancel(office.store.task(tasks[-1]), "")
    assert goals_after(office, 15) == ["G-001"]


@pytest.mark.parametrize("cron", ["", "daily", "* * * *", "* * * * * *", "61 * * * *", "0 0 30 2 *"])
def test_a_bad_expression_is_refused(office, cron):
    with pytest.raises(BadInput, match="cron expression"):
        schedules.add(office.desk, "tidy", "shop", cron, "Tidy up")
    assert office.store.controls().schedules == {}


def test_the_owner_adds_lists_and_removes_schedules(shop):
    shop("schedule", "add", "deps", "0 3 * * 1", "Update dependencies")
    assert "already" in shop("schedule", "add", "deps", "0 4 * * 1", "Something else", expect=2).stderr
    (listed,) = shop.json("schedule", "list")
    assert (listed["name"], listed["cron"], listed["request"]) == ("deps", "0 3 * * 1", "Update dependencies")
    assert "deps" in shop("schedule", "remove", "dep", expect=2).stderr
    shop("schedule", "remove", "deps")
    assert "No schedules" in shop("schedule", "list").stdout
