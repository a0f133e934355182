"""A run's worker is shown where there is one, and takes no room where there is none."""

from factory.domain import facts
from factory.domain.run import Order, Worker
from factory.domain.work import About


def test_listings_name_the_worker_once_a_run_has_one(factory, shop):
    about = About("shop", task="T-0001", run="R-00001")
    with shop.store() as store:
        store.append(about, facts.RunStarted(Order("coder")))
        for command in ("runs", "agents", "status"):
            assert "R-00001" in (out := factory(command).out) and "WORKER" not in out
        store.append(about, facts.Placed(Worker("1f2e", "rack-7")))
    for command in ("runs", "agents", "status", "log"):
        assert "rack-7" in factory(command).out
