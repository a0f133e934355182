"""While the fault is not a task's own, or it waits for the owner, nothing is spent on it. The test ends each run."""

import pytest

from factory.domain import facts
from factory.domain.plan import upkeep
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
