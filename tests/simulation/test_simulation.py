import os
import subprocess
import sys
from collections import Counter

import pytest

from tests.simulation.chaos import FAULTS
from tests.simulation.simulation import Simulation

pytestmark = pytest.mark.simulation

PATHS = ("merged", "landing_abandoned", "disputed", "upheld", "rereview_ordered", "ruled", "reprieved", "goal_audited")


def test_two_hundred_seeds_meet_every_fault_and_break_no_promise():
    seen = sum((Simulation(seed).run().chaos.seen for seed in range(200)), Counter())
    assert [each for each in (*FAULTS, *PATHS) if not seen[each]] == []
    assert seen["landing amid faults"] > 100


def test_a_seed_replays_exactly_in_any_process(pytestconfig):
    """The head's hash covers every event and its time."""
    here = Simulation(7).run().head
    assert Simulation(7).run().head == here != Simulation(8).run().head
    for hash_seed in ("1", "2"):
        command = [sys.executable, "-m", "tests.simulation", "7"]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        done = subprocess.run(command, cwd=pytestconfig.rootpath, env=env, capture_output=True, text=True, check=True)
        assert str(here) in done.stdout
