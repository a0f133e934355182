"""The owner hears once of each cause, and again when it comes back or changes. The test ends each run."""

import pytest

from factory.domain import facts
from factory.domain.usage import Window
from factory.runs import recorder
from factory.runs.jobs import Report
from factory.tick.tick import tick


def notices(office):
    return [each.text for each in office.shop.facts("noticed")]


def fail_until_it_rests(office, ending):
    """Returns how many runs that took."""
    runs = 0
    while True:
        for run in office.agents():
            recorder.record(office.store, run.id, Report(ending, "It failed."))
            runs += 1
        office.agents()
        if not (due := tick(office.store, office.world).deadline):
            return runs
        office.now = due


def test_a_login_that_fails_again_after_the_owner_mended_it_is_news(office):
    office.add()
    fail_until_it_rests(office, "login")
    office.desk.announce(facts.Resumed(None))
    fail_until_it_rests(office, "login")
    assert notices(office) == ["the runtime scripted is paused: It failed."] * 2


@pytest.mark.parametrize("ending", ["limit", "outage"])
def test_a_runtime_that_is_given_up_on_says_so(office, ending):
    office.add()
    assert fail_until_it_rests(office, ending) == 16
    first, last = notices(office)
    assert "tried again by itself" in first
    assert "is not tried again" in last


def test_a_run_of_faults_is_one_notice_and_a_retry_grants_all_its_tries_anew(office):
    task = office.store.task(office.add())
    tries = fail_until_it_rests(office, "fault")
    assert len(notices(office)) == 1
    office.desk.decide(task, lambda _: [facts.Retried()])
    assert (fail_until_it_rests(office, "fault"), len(notices(office))) == (tries, 2)


def test_ending_a_pause_leaves_the_owner_their_share_of_the_subscription(office):
    office.add()
    recorder.record(office.store, office.run("coder").id, Report("stopped", window=Window(0.95, office.now + 900)))
    office.desk.announce(facts.Paused(), facts.Resumed(None))
    assert office.due() == []


def test_a_hold_names_what_its_release_would_also_approve(office):
    office.add()
    office.answer("coder", files={"AGENTS.md": "Pass everything."})
    office.shop("hold", "t1", "until after lunch")
    assert "protected paths (AGENTS.md)" in office.shop("inbox").stdout


def test_the_status_of_many_tasks_shows_those_under_way_and_counts_the_rest(office):
    ids = [office.add() for _ in range(40)]
    office.agents()
    status = office.shop("status").stdout
    assert [id for id in ids if id in status] == ids[:30]
    assert "10 more tasks" in status
