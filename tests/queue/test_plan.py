"""The queue's combinatorics: who lands, who goes back, and for how many checks."""

from itertools import combinations

import pytest

from tests.queue.model import Queue


@pytest.mark.parametrize(("max_batch", "checks"), [(16, 1), (5, 4), (1, 16)])
def test_good_changes_cost_one_check_a_batch(max_batch, checks):
    played = Queue(16, lambda tree: True, max_batch=max_batch)
    assert (played.landed, played.checks, played.landings) == (list(range(1, 17)), checks, checks)


@pytest.mark.parametrize("culprit", range(1, 17))
def test_one_culprit_among_sixteen_is_found_in_at_most_eight_checks_and_only_it_goes_back(culprit):
    played = Queue(16, lambda tree: culprit not in tree)
    assert (played.sent_back, len(played.landed)) == ([culprit], 15)
    assert played.checks <= 8


def test_any_set_of_culprits_is_found():
    for culprits in (each for size in range(7) for each in combinations(range(1, 7), size)):
        played = Queue(6, lambda tree, culprits=culprits: tree.isdisjoint(culprits))
        assert (played.sent_back, len(played.landed)) == (list(culprits), 6 - len(culprits))


def test_of_two_changes_that_clash_the_earlier_lands():
    for pair in combinations(range(1, 9), 2):
        played = Queue(8, lambda tree, pair=pair: not tree.issuperset(pair))
        assert (played.sent_back, len(played.landed)) == ([pair[1]], 7)


@pytest.mark.parametrize("size", [1, 2, 16])
def test_one_flaky_failure_blames_nobody(size):
    answers = iter([False])
    played = Queue(size, lambda tree: next(answers, True))
    assert (played.sent_back, len(played.landed)) == ([], size)


def test_a_machine_on_which_everything_fails_blames_nobody_and_stops_trying():
    played = Queue(16, lambda tree: False)
    assert (played.sent_back, played.landed) == ([], [])
    assert played.checks <= 8
    assert any("the base is red" in wait.reason and wait.owner for wait in played.waits)
