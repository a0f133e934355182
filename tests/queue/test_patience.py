"""While the fault is not a task's own, or it waits for the owner, nothing is spent on it. The test ends each run."""

import pytest

from factory.domain import facts
from factory.domain.plan import upkeep
from factory.domain.spans import HOUR
from factory.domain.usage import Usage
from factory.runs import recorder
from factory.runs.jobs import Report
from factory.tick.tick import tick
from tests.support import repos


@pytest.mark.parametrize("proofs", [(), ("pytest -k new",)], ids=["no proof", "a proof that fails too"])
def test_a_red_base_costs_no_round_however_often_the_owner_retries(office, proofs):
    repos.commit(office.shop.repo, {"old.txt": "BROKEN"})
    office.add(proofs=proofs)
    office.answer("coder")
    for _ in range(8):
        assert office.due() == []
        assert "the base is red" in office.standing("T-0001")["reason"]
        office.now += 1
        office.desk.decide(office.store.task("T-0001"), lambda _: [facts.Retried()])


def test_a_conflict_is_free_though_rulings_have_granted_rounds(office):
    office.configure(max_rounds=1)
    office.add()
    office.store.append(office.store.task("T-0001").about, *[facts.Ruled("lead", "Again.", resumes=True)] * 3)
    for _ in range(3):
        office.answer("coder", files={"a.txt": f"BROKEN {office.run('coder').id}"})
    office.answer("coder", files={"a.txt": "ours"})
    repos.commit(office.shop.repo, {"a.txt": "theirs"})
    office.until("judge")
    office.answer("judge")
    assert office.due() == [("coder", "T-0001")]


def test_a_repository_across_a_network_is_left_alone_while_all_its_work_waits_for_the_owner(office):
    office.shop.project(autonomy="approve")
    office.world.reload()
    office.add()
    office.add(after=["T-0001"])
    office.until()
    office.world.is_remote = lambda project: True
    office.now += 2 * upkeep.FRESH
    assert (office.status("T-0001"), office.store.active_runs()) == ("held", [])

    office.desk.approve(office.store.task("T-0001"), None, false_alarm=False)
    tick(office.store, office.world)
    (sync,) = office.store.active_runs()
    assert sync.role == "sync"


def test_the_repair_of_a_red_base_does_not_wait_for_a_task_on_the_same_files(office):
    repos.commit(office.shop.repo, {"old.txt": "BROKEN"})
    office.add(scope=("*.txt",))
    office.answer("coder")
    office.add("Repair the base", scope=("old.txt",))
    office.answer("coder", "T-0002", files={"old.txt": "mended"})
    office.until()
    assert office.shop.landed() == ["T-0002", "T-0001"]


def test_no_coder_starts_on_an_old_copy_of_a_base_that_is_across_a_network(office):
    office.add()
    office.until()
    office.world.is_remote = lambda project: True
    office.now += 2 * upkeep.FRESH
    office.add()
    assert office.due() == []
    assert office.standing("T-0002")["reason"] == "its repository is being fetched"

    (sync,) = office.store.active_runs()
    office.store.append(sync.about, facts.BaseSeen(office.store.project("shop").base))
    recorder.record(office.store, sync.id, Report("done"))
    office.now += 5 * upkeep.FRESH  # As when cron starts the ticks.
    assert office.due() == [("coder", "T-0002")]


@pytest.mark.parametrize(("slept", "rounds"), [(True, 0), (False, 1)])
def test_a_run_that_is_over_time_because_the_machine_slept_costs_no_round(office, slept, rounds):
    office.add()
    coder = office.run("coder")
    office.now += 8 * HOUR
    tick(office.store, office.world)
    recorder.record(office.store, coder.id, Report("stopped", slept=slept))
    assert office.store.task("T-0001").rounds == rounds


def test_a_reviewer_that_the_days_budget_cut_short_starts_again_the_next_day(office):
    office.configure(budget={"day_usd": 6})
    office.usage["coder"] = Usage(usd=4)
    office.add()
    office.until("reviewer")
    office.answer("qa")
    recorder.record(office.store, office.run("reviewer").id, Report("overspent", usage=Usage(usd=2)))
    assert office.due() == []
    assert "budget.day_usd" in office.standing("T-0001")["reason"]
    office.now += 25 * HOUR
    assert office.due() == [("reviewer", "T-0001")]
