"""A clean-up and a cancel at the stages after coding. test_cleaning.py has those of the coder and the reviewer."""

import pytest

from tests.operations.looking import until_waiting
from tests.support import repos

pytestmark = pytest.mark.slow


def checking(shop):
    shop.project(check=f"test ! -e T-0001.txt || {{ touch waiting; {shop.until_signal('never')}; }}")
    running = shop.start()
    shop.until(lambda: list(shop.home.root.glob("work/*/checkout/waiting")))
    return running


def judging(shop):
    shop.agents("def judge(): wait_for('never')")
    running = shop.start()
    until_waiting(shop, "judge")
    return running


def landing(shop):
    shop("freeze")
    (running := shop.start()).wait()
    return running


@pytest.mark.parametrize("stage", [checking, judging, landing])
def test_a_clean_up_spares_an_open_task_and_a_cancel_leaves_its_work_on_a_ref(shop, stage):
    shop.add()
    running = stage(shop)
    assert shop.status() == stage.__name__

    shop("clean", "--keep-days", "0")
    assert (shop.home.workspace("T-0001") / "checkout/T-0001.txt").exists()
    shop("task", "cancel", "t1")
    running.wait()
    shop("unfreeze")
    shop.run()

    (committed,) = shop.facts("committed")
    assert repos.git(shop.home.clone("shop"), "for-each-ref", "--contains", committed.change.commit)
    assert (shop.home.workspaces, shop.landed()) == ([], [])
