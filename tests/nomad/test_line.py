"""Each end of the line between a relay and its worker, with the other end and Nomad stood in for."""

import signal
import subprocess
import sys

import msgspec
import pytest

from factory.host.nomad.api import Unanswered
from factory.host.nomad.shapes import Allocation, File
from factory.runs.cluster import line, protocol
from factory.runs.cluster.protocol import Greeting
from factory.runs.jobs import Report
from factory.runs.supervisor.ending import Halt, Stop

FORGOTTEN = """
import os, sys, time
from pathlib import Path
from factory.runs.cluster import worker

mailbox = worker.Mailbox(Path(sys.argv[1]))
now = [0]

def sleep(seconds):
    now[0] += seconds
    if now[0] <= 300:
        (mailbox.inbox / "pulse").touch()
        os.utime(mailbox.inbox / "pulse", (now[0], now[0]))
    print(now[0], flush=True)

time.sleep, time.monotonic = sleep, lambda: now[0]
worker._stop_when_forgotten(mailbox)
"""
STARTED_AGAIN = """
import os, sys
from factory.runs.cluster import worker

os.environ["NOMAD_TASK_DIR"] = sys.argv.pop()
worker._stop_when_forgotten = worker.Mailbox.wait_until_forgotten = lambda _: None
worker.main()
"""


def test_a_worker_stops_its_job_ninety_seconds_after_the_last_word(tmp_path):
    done = subprocess.run([sys.executable, "-c", FORGOTTEN, tmp_path], capture_output=True, text=True)
    assert (done.returncode, float(done.stdout.split()[-1])) == (-signal.SIGTERM, 390)


@pytest.mark.parametrize(("earlier", "ending"), [(None, "lost"), (Report("done"), "done")])
def test_a_job_that_is_started_again_after_a_reboot_reports_at_once(tmp_path, earlier, ending):
    (outbox := tmp_path / protocol.OUTBOX).mkdir()
    (outbox / protocol.GREETING).touch()
    if earlier:
        (outbox / protocol.REPORT).write_bytes(msgspec.json.encode(earlier))
    subprocess.run([sys.executable, "-c", STARTED_AGAIN, tmp_path], check=True, timeout=120)
    assert msgspec.json.decode((outbox / protocol.REPORT).read_bytes(), type=Report).ending == ending


class Patchy:
    """Nomad, with a worker that has greeted. It fails every listing until its clock reads `mended`."""

    allocation = Allocation("allocation", "node", "north", "running", 1)
    greeting = msgspec.json.encode(Greeting("1"))
    now = mended = 0

    def sleep(self, seconds):
        self.now += seconds

    def get(self, path, shape, /, **_):
        if path.endswith("/allocations"):
            return [self.allocation]
        if self.now < self.mended:
            raise Unanswered("No listing.")
        return [File(protocol.GREETING, len(self.greeting), "")]

    def stream(self, *_, **__):
        yield self.greeting


def test_a_run_that_is_stopping_waits_out_a_short_break_but_not_a_long_one(monkeypatch):
    nomad, stop = Patchy(), Stop()
    monkeypatch.setattr(line, "sleep", nomad.sleep)
    monkeypatch.setattr(line, "monotonic", lambda: nomad.now)
    monkeypatch.setattr(protocol, "release", lambda: "1")
    to_north = line.Line(nomad, "job", nomad.allocation, stop)
    to_north.greeting()
    stop.requested, nomad.mended = True, 2
    assert protocol.GREETING in to_north.look()
    nomad.mended = 60
    with pytest.raises(Halt, match="stopped"):
        to_north.look()
    assert nomad.now < 15
