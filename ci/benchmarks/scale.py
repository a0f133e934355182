"""Whether a long history slows anything down: whole processes, piped, on the histories of _history.py.

Each read command and the idle tick run at 100 and at 10,000 tasks in turns; the figures are medians of 7. Left out are
`log --json`, `runs --json` and `--limit 0`, which print the whole history, and `watch` and `serve`, which stay.
The tick with 500 ready tasks is a new factory's first: it also makes the clone and starts the first runs.
The audit runs once at each size. Its memory is the kernel's high-water mark for its own process.
"""

import statistics
import subprocess
import time
from contextlib import closing

from ci.benchmarks import Row, _history, side_by_side
from ci.benchmarks.cli import SCRIPT, environment, timer
from ci.benchmarks.memory import high_water
from factory.desk import Desk
from factory.domain.task import Brief
from factory.store import Store
from tests.support.factory import Shop

FEW, MANY, READY, TIMES = 100, 10_000, 500, 7
READS = (
    *("status", "inbox", "agents", "limits", "why t50", "diff t50", "runs", "runs t50"),
    *("log", "log t50", "log --kind verdict_given", "task list", "task list --status held", "task show t50"),
    *("goal list", "goal show g10", "project list", "config show", "lesson list --project shop", "schedule list"),
    *("digest", "scorecard", "cost"),
)


def measure(folder):
    small, large = (_history.home(tasks, folder) for tasks in (FEW, MANY))
    for command in (*READS, "tick"):
        short, long = side_by_side(TIMES, timer(small, command), timer(large, command))
        yield Row(f"`factory {command}` at {MANY:,} tasks", long, "ms", f"at {FEW}", short, at_most=1.5)
    yield Row("that idle tick", long, "ms", at_most=150)
    busy = statistics.median(busy_tick(folder / f"ready-{trial}") for trial in range(TIMES))
    yield Row(f"a tick with {READY} ready tasks", busy, "ms", at_most=500)
    (few_events, _, little), (events, seconds, memory) = audit(small), audit(large)
    yield Row(f"`factory audit` of {events:,} events, for each million", seconds * 1e6 / events, "s", at_most=60)
    yield Row("its peak memory", memory, "MB", f"at {few_events:,} events", little)


def busy_tick(folder):
    with Shop(folder) as shop:
        desk = Desk(shop.home)
        with closing(desk.store), desk.writing():
            for number in range(READY):
                desk.add_task("shop", Brief(f"Task {number}", scope=(f"part-{number}/",)))
        took = timer(shop.home, "tick")()
        assert shop.runs(), "the tick started nothing"
        return took


def audit(home):
    with closing(Store.open(home.database)) as store:
        events = store.head().seq
    start, memory = time.perf_counter(), 0
    with subprocess.Popen([SCRIPT, "audit"], env=environment(home), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            memory = high_water(process.pid) or memory
            time.sleep(0.02)
    assert process.returncode == 0, "the audit failed"
    return events, time.perf_counter() - start, memory
