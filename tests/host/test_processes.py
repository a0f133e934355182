import os
import subprocess
import sys
import time

import psutil
import pytest
from msgspec.structs import replace

from factory.domain.errors import FactoryError
from factory.host.processes import current, identify, is_alive, kill_tree, spawn_detached, terminate


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


@pytest.fixture
def spawn(tmp_path):
    """Start a script, and return it with the processes whose pids it prints."""
    started = []

    def start(script, children=0):
        log = tmp_path / f"{len(started)}.log"
        started.append(leader := spawn_detached(["sh", "-c", script], tmp_path, log))
        eventually(lambda: log.read_text().count("\n") >= children)
        started.extend(others := [identify(int(pid)) for pid in log.read_text().split()])
        return leader, *others

    yield start
    for process in started:
        kill_tree(process)


def test_a_detached_process_leads_its_own_session_and_leaves_no_zombie(spawn):
    [process] = spawn("exec sleep 60")
    assert is_alive(process)
    assert os.getsid(process.pid) == process.pid
    terminate(process)
    eventually(lambda: not psutil.pid_exists(process.pid))
    assert not is_alive(process)


def test_a_process_and_its_parent_agree_on_who_it_is(tmp_path):
    code = "from factory.host.processes import current; print(current())"
    process = spawn_detached([sys.executable, "-c", code], tmp_path, tmp_path / "new/log")
    eventually(lambda: not is_alive(process))
    assert (tmp_path / "new/log").read_text() == f"{process}\n"


def test_a_program_that_cannot_start_is_named(tmp_path):
    with pytest.raises(FactoryError, match="cannot start no-such-program"):
        spawn_detached(["no-such-program"], tmp_path, tmp_path / "log")


def test_a_zombie_is_dead():
    with subprocess.Popen(["true"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert not is_alive(identify(child.pid))


@pytest.mark.parametrize("difference", [{"started": 0.01}, {"boot": "an earlier boot"}])
def test_a_stranger_with_a_dead_runs_pid_is_neither_taken_for_it_nor_killed(spawn, difference):
    stranger, child = spawn("sleep 60 & echo $!; wait", children=1)
    dead = replace(stranger, **difference)
    assert not is_alive(dead)
    terminate(dead)
    kill_tree(dead)
    assert is_alive(stranger)
    assert is_alive(child)


def test_stepping_the_clock_changes_no_identity(monkeypatch):
    before, stepped = current(), psutil.boot_time() + 3600
    monkeypatch.setattr(psutil._pslinux, "boot_time", lambda: stepped)  # What /proc/stat says after a step.
    assert psutil.Process().create_time() > stepped
    assert is_alive(before)


def test_a_tree_dies_with_its_orphans_and_the_children_that_left_its_session(spawn):
    [bystander] = spawn("exec sleep 60")
    tree = spawn("trap '' TERM; (sleep 60 & echo $!); setsid sleep 60 & echo $!; wait", children=2)
    kill_tree(tree[0])
    eventually(lambda: not any(map(is_alive, tree)))
    assert is_alive(bystander)


def test_the_leftovers_of_a_dead_leader_are_killed(spawn):
    leader, leftover = spawn("sleep 60 & echo $!", children=1)
    eventually(lambda: not psutil.pid_exists(leader.pid))
    kill_tree(replace(leader, boot="an earlier boot"))
    assert is_alive(leftover)
    kill_tree(leader)
    eventually(lambda: not is_alive(leftover))
