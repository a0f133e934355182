import fcntl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from factory.host.locks import held, is_held


def test_one_holds_it_at_a_time(tmp_path):
    lock = tmp_path / "locks/tick"
    assert not is_held(lock)
    with held(lock, wait=False) as first:
        with held(lock, wait=False) as second:
            assert (first, second) == (True, False)
        assert is_held(lock)
    assert not is_held(lock)


def test_those_who_wait_take_turns(tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")

    def add(_):
        with held(tmp_path / "lock", wait=True):
            counter.write_text(str(int(counter.read_text()) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(100)))
    assert counter.read_text() == "100"


def test_a_killed_holder_frees_it_though_its_child_lives(tmp_path):
    code = """
import pathlib, subprocess, sys
from factory.host.locks import held
with held(pathlib.Path(sys.argv[1]), wait=True):
    subprocess.run(["sh", "-c", "echo ready; cat"], close_fds=False)
"""
    lock = tmp_path / "lock"
    with subprocess.Popen([sys.executable, "-c", code, lock], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        assert is_held(lock)
        holder.kill()
        holder.wait()
        assert not is_held(lock)


def test_a_look_turns_nobody_away(tmp_path):
    with (tmp_path / "lock").open("w") as look:
        fcntl.flock(look, fcntl.LOCK_SH)  # `is_held`, caught in the middle.
        threading.Timer(0.05, fcntl.flock, (look, fcntl.LOCK_UN)).start()
        with held(tmp_path / "lock", wait=False) as got:
            assert got
