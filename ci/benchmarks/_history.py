"""A factory with a long history, for benchmarks: one project, `shop`, whose tasks have all merged.

It is the demo's generator, so every event goes through the real store and every merge is a real commit. Tasks come
25 a day, in goals of five, up to the time of building. Each takes three rounds and about 100 events. Only the last
day's runs have transcripts. A build is kept in .tools/history, under a key made of the code that decides its format.
"""

import hashlib
import shutil
import subprocess
import time
from itertools import cycle, islice
from pathlib import Path

from factory.demo.history import routine
from factory.demo.history.script import Wish
from factory.demo.history.studio import Studio
from factory.demo.history.work import goal
from factory.domain.spans import DAY, HOUR
from factory.host.home import Home
from factory.host.locks import held

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".tools/history"
FORMAT = (
    "factory/store/schema.py",
    "factory/store/tallies.py",
    "factory/domain/facts.py",
    "factory/demo/history/*.py",
    "ci/benchmarks/_history.py",
)
PER_DAY, PER_GOAL = 25, 5


def home(tasks, folder):
    """A copy in `folder`, which the caller may change. One over a day old is rebuilt, to keep it recent."""
    sources = b"".join(path.read_bytes() for pattern in FORMAT for path in sorted(ROOT.glob(pattern)))
    cached = CACHE / f"{tasks}-{hashlib.sha256(sources).hexdigest()[:12]}"
    copy = Path(folder) / f"history-{tasks}"
    with held(CACHE / f"{tasks}.lock", wait=True):
        if not cached.exists() or time.time() - (cached / "config.toml").stat().st_mtime > DAY:
            for stale in CACHE.glob(f"{tasks}-*"):
                shutil.rmtree(stale)
            build(draft := Home(CACHE / f"{tasks}-draft"), tasks)
            draft.root.rename(cached)
        subprocess.run(["cp", "-a", "--reflink=auto", cached, copy], check=True)
    return Home(copy)


def build(home, tasks):
    kinds = [job for job in routine.catalogue() if job.project == "shop"]
    jobs = [
        job._replace(after=f"{job.after}# Edition {n}\n", setbacks=("reviewer", "qa"), denials=10)
        for n, job in enumerate(islice(cycle(kinds), tasks))
    ]
    end = time.time()
    start = end - tasks / PER_DAY * DAY
    with Studio(home, start, end, kinds, transcripts=False) as studio:
        studio.store.connection.executescript("pragma synchronous = off; pragma cache_size = -400000")
        for first in range(0, tasks, PER_GOAL):
            part = tuple(job._replace(needs=(0,) if n else ()) for n, job in enumerate(jobs[first : first + PER_GOAL]))
            org = "growth" if first % (4 * PER_GOAL) == 0 else None
            wish = Wish("shop", f"Tidy up, part {first}", f"Tidy up, part {first}", ("It is tidy.",), part, org=org)
            studio.cue(min(start + first / PER_DAY * DAY, end - 4 * HOUR), goal(studio, wish))
        studio.cue(end - DAY, _record(studio))
        studio.play()


def _record(studio):
    studio.transcripts = True
    yield 0
