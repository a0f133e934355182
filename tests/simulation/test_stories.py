"""Races too narrow to leave to chance, each staged in the simulated world and judged by its oracle."""

from contextlib import closing
from unittest.mock import Mock

import pytest

from factory.domain.config import Config, ProjectConfig
from factory.domain.task import Brief
from tests.simulation.simulation import Simulation

pytestmark = pytest.mark.simulation


@pytest.fixture
def sim():
    made = Simulation(0, Config(projects={"shop": ProjectConfig("ssh://shop", check="test")}))
    made.chaos.calm()
    with closing(made.store):
        yield made


def work_until(sim, condition):
    """Stops just after a tick, before the runs that it started have done anything."""
    for _ in range(50):
        sim.tick()
        if condition():
            return
        for worker in sim.launcher.living * 3:
            worker.step()
    pytest.fail("it never came to that")


def running(sim, role):
    return [worker for worker in sim.launcher.living if worker.run.role == role]


def add_task(sim):
    return sim.owner.desk.add_task("shop", Brief("file"))


def test_a_coder_that_gives_up_does_not_lift_the_owners_hold(sim):
    id = add_task(sim)
    work_until(sim, lambda: running(sim, "coder"))
    sim.owner.hold(sim.store.task(id))
    sim.chaos.rates["blocked"] = 1
    for worker in running(sim, "coder") * 3:
        worker.step()
    assert sim.chaos.seen["blocked"]
    assert sim.store.task(id).hold.by == "owner"


def test_a_tick_does_not_undo_a_policy_that_was_set_while_it_ran(sim):
    id = add_task(sim)
    sim.world.last_moment = lambda: sim.owner.configure("shop", "autonomy", "approve")
    sim.rest()
    assert [wait.command for wait in sim.plan.waits] == [f"factory approve {id}"]


def test_a_retry_sees_a_remote_base_that_was_mended_a_moment_ago(sim):
    sim.world.forges["shop"].push({"README": "BROKEN"})
    id = add_task(sim)
    sim.rest()
    (wait,) = sim.plan.waits
    sim.owner.obey(wait)
    sim.rest()
    assert sim.oracle.landed == [id]


def test_a_commit_that_the_owner_took_off_the_base_does_not_come_back_with_a_task(sim):
    (forge := sim.world.forges["shop"]).push({"key.pem": "SECRET"})
    id = add_task(sim)
    work_until(sim, lambda: running(sim, "judge"))
    forge.rewind()
    sim.rest()
    assert sim.oracle.landed == []
    sim.morning()
    assert sim.oracle.landed == [id]
    assert "key.pem" not in forge.history.files(forge.tip)


def test_a_goal_that_is_cancelled_during_a_landing_that_fails_takes_its_task_with_it(sim):
    goal = sim.owner.desk.ask("shop", "Do it")
    work_until(sim, lambda: running(sim, "land"))
    sim.owner.cancel(sim.store.goal(goal))
    sim.world.forges["shop"].push({"notes.txt": "moved"})
    sim.rest()
    assert (sim.oracle.landed, sim.owner.open_work()) == ([], [])


def test_an_escalation_whose_runs_all_break_reaches_the_owner(sim):
    sim.owner.desk.ask("shop", "Do it")
    work_until(sim, lambda: running(sim, "coder"))
    sim.chaos.rates["blocked"] = 1
    work_until(sim, lambda: running(sim, "lead"))
    sim.chaos.rates["broken run"] = 1
    sim.rest()
    assert "factory retry T-0001" in [wait.command for wait in sim.plan.waits]


def test_a_tick_that_only_starts_runs_fetches_a_local_base_once(monkeypatch):
    sim = Simulation(0, Config(projects={"shop": ProjectConfig("/shop", check="test")}))
    sim.chaos.calm()
    with closing(sim.store):
        monkeypatch.setattr(sim.world.forges["shop"], "fetch", fetch := Mock(wraps=sim.world.forges["shop"].fetch))
        add_task(sim)
        sim.tick()
        assert (len(running(sim, "coder")), len(running(sim, "check")), fetch.call_count) == (1, 1, 1)
