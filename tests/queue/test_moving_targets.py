"""The base, the branch or the owner's mind changes while the queue is at work. The test ends each check itself."""

from contextlib import closing

import pytest

from factory.domain import facts
from factory.domain.checks import Step
from factory.runs import recorder
from factory.runs.jobs import Report
from factory.tick.tick import tick
from tests.support import repos
from tests.support.office import Office


@pytest.fixture
def office(office):
    """T-0001 has its verdicts, and the base has moved since, so the merged tree needs a check."""
    office.add()
    office.until("judge")
    repos.commit(office.shop.repo, {"turn": "0"})
    office.answer("judge")
    return office


def queues_check(office):
    tick(office.store, office.world)
    return next((run for run in office.store.active_runs() if run.order.batch), None)


def turn_green(office, run):
    steps = tuple(Step(kind, command, 0, tests=1) for kind, command in run.order.recipe.commands)
    recorder.record(office.store, run.id, Report("done", steps=steps))


def test_after_three_lost_swaps_no_check_starts_until_the_base_has_rested(office):
    for turn in "123":
        check = queues_check(office)
        repos.commit(office.shop.repo, {"turn": turn})
        turn_green(office, check)

    assert queues_check(office) is None
    assert "keeps moving" in office.standing("T-0001")["reason"]
    rested = tick(office.store, office.world).deadline
    office.now = rested - 1
    assert queues_check(office) is None
    office.now = rested
    turn_green(office, queues_check(office))
    assert office.status("T-0001") == "merged"


def test_a_commit_that_arrives_while_the_queue_checks_the_last_one_lands_only_after_new_verdicts(office):
    shop, check = office.shop, queues_check(office)
    task, tip = office.store.task("T-0001"), repos.head(shop.repo)
    clone = shop.home.clone("shop")
    blob = repos.git(clone, "hash-object", "-w", "--stdin", input="unreviewed")
    tree = repos.git(clone, "mktree", input=f"100644 blob {blob}\tlate.txt\n")
    late = repos.git(clone, "commit-tree", tree, "-p", task.commit, "-m", "Late")
    office.store.append(
        task.about, facts.Committed(office.world.repository("shop").adopt(task, tip, late, None), "owner")
    )
    turn_green(office, check)

    assert sorted(office.due()) == [("qa", "T-0001"), ("reviewer", "T-0001")]
    assert repos.head(shop.repo) == tip
    office.until()
    assert repos.head(shop.repo, "main^2") == late


@pytest.mark.parametrize(
    ("decision", "status"),
    [
        (("task", "cancel", "t1"), "cancelled"),
        (("hold", "t1"), "held"),
        (("task", "edit", "t1", "--spec", "Otherwise."), "reviewing"),
    ],
    ids=["cancel", "hold", "edit"],
)
def test_a_decision_between_a_green_check_and_a_restart_stops_the_landing(office, decision, status):
    tip = repos.head(office.shop.repo)
    turn_green(office, queues_check(office))
    office.shop(*decision)

    restarted = Office(office.shop)
    with closing(restarted.store):
        assert (restarted.status("T-0001"), repos.head(office.shop.repo)) == (status, tip)
