"""A worker that hears nothing from its coordinator."""

import signal
import subprocess
import sys

WORKER = """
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
mailbox.stop_when_forgotten()
"""


def test_it_stops_its_job_ninety_seconds_after_the_last_word(tmp_path):
    done = subprocess.run([sys.executable, "-c", WORKER, tmp_path], capture_output=True, text=True)
    assert (done.returncode, float(done.stdout.split()[-1])) == (-signal.SIGTERM, 390)
