"""Workers, the network, Nomad's server and the coordinator's own processes fail in mid-run."""

import pytest

from factory.host import processes
from tests.nomad.lab import until
from tests.nomad.looking import BUSY_CODER, each_merged_once, saved, waiting
from tests.support import repos

pytestmark = pytest.mark.nomad
soon_missed = pytest.mark.parametrize("lab", [{"grace": 8}], indirect=True, ids=["grace"])


@pytest.fixture
def shop(lab):
    """Two coders, one on each worker, have committed and are waiting."""
    lab.add_workers("north", "south", slots=1)
    shop = lab.shop()
    shop.agents(BUSY_CODER)
    shop.ids = [shop.add(), shop.add()]
    shop.driver = shop.start()
    shop.on = {run["worker"]: run for run in waiting(shop, 2)}
    return shop


def outcome(shop, run):
    return next(each["outcome"] for each in shop.runs("coder") if each["id"] == run["id"])


def finish(shop):
    shop.signal("go")
    assert shop.driver.wait(300) == 0, (shop.folder / "run.log").read_text()
    each_merged_once(shop, shop.ids)


@soon_missed
def test_a_worker_that_is_killed_costs_no_round(lab, shop):
    lab.workers["north"].kill()
    finish(shop)
    assert outcome(shop, shop.on["north"]) == "lost"
    assert [run["worker"] for run in shop.runs("coder", task=shop.on["north"]["task"])] == ["north", "south"]


@soon_missed
def test_a_run_that_finishes_while_its_worker_is_cut_off_is_ignored_and_its_work_is_kept(lab, shop):
    north, south = lab.workers.values()
    lost = shop.on["north"]
    north.cut_off()
    shop.until(lambda: outcome(shop, lost) == "lost", timeout=120)
    shop.signal("go")
    until(lambda: list(north.folder.glob("data/alloc/*/run/local/out/report.json")))
    north.take_work(False), north.reconnect()
    finish(shop)

    north.until("ready")
    north.take_work(True), south.take_work(False)
    shop.ids.append(shop.add())
    shop.run()
    each_merged_once(shop, shop.ids)
    assert (shop.repo / f"{lost['task']}.txt").read_text() != lost["id"]
    assert f"{lost['task']}.txt" in saved(shop, f"{lost['task']}/*-cleared/**")
    assert north.workspaces() == ["T-0003"]


def test_runs_go_on_while_the_server_restarts(lab, shop):
    lab.kill_server()
    shop.signal("go")
    until(lambda: not any(worker.agents() for worker in lab.workers.values()))
    lab.start_server()
    finish(shop)
    assert [run["outcome"] for run in shop.runs("coder")] == ["done", "done"]


def test_a_job_whose_relay_is_killed_is_cancelled_and_its_coder_goes_on_in_the_same_checkout(lab, shop):
    doomed, north = shop.on["north"], lab.workers["north"]
    [orphan] = north.agents()
    with shop.store() as store:
        processes.kill_tree(store.run(doomed["id"]).process)
    shop.until(lambda: outcome(shop, doomed) == "lost")
    assert {run["worker"] for run in waiting(shop, 2)} == {"north", "south"}
    assert orphan not in north.agents()
    finish(shop)
    assert len(repos.git(shop.repo, "log", "--oneline", "--", f"{doomed['task']}.txt").splitlines()) == 2
