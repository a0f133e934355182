from collections import Counter

import pytest

from tests.simulation.hosted import FAULTS, HostedSimulation

pytestmark = pytest.mark.simulation


def test_thirty_seeds_with_pull_requests_meet_their_faults_and_break_no_promise():
    seen = sum((HostedSimulation(seed).run().chaos.seen for seed in range(30)), Counter())
    assert [each for each in (*FAULTS, "merged", "forge outage", "lost answer") if not seen[each]] == []
