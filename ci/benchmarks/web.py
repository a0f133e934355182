"""The web UI at 10,000 tasks and a million events, beside itself at 100 tasks.

Two real servers, each on a history from _history.py, are asked in turns for each page over a kept-alive connection,
and timed to the last byte. A page of one record shows the newest; one row walks over tasks that the server has not
seen, so that each diff is read from git. Memory is the larger server's peak resident set after all of that and 50
streams. The tick is `factory tick`, after an event that wakes every stream, on the large history: in turns with 50
open streams and with none. Building the large history takes a minute or two, once.
"""

import time
from contextlib import ExitStack, closing
from itertools import count
from os import environ
from pathlib import Path

from ci.benchmarks import Row, _history, milliseconds, percentile, side_by_side
from factory.domain import facts
from factory.domain.work import About
from factory.store import Store
from tests.support.factory import FACTORY
from tests.web.site import serving

SMALL, LARGE = 100, 10_000
SAMPLES = 80
STREAMS = 50
PAGES = (
    "/",
    "/?org=growth",
    "/goals",
    "/goals/{goal}",
    "/tasks",
    "/tasks?status=merged&project=shop&before=60",
    "/tasks?q=the",
    "/tasks?q=nothing",
    "/tasks/{task}",
    "/tasks/t{unseen}",
    "/agents",
    "/runs/{run}",
    "/insights",
    "/insights?period=13w",
    "/log",
    "/log?kind=merged&project=shop",
    "/log?org=growth",
)


def measure(folder):
    homes = [_history.home(tasks, folder) for tasks in (SMALL, LARGE)]
    with serving(homes[0]) as small, serving(homes[1]) as large:
        for page in PAGES:
            before, after = p95s(page, small, large)
            yield Row(f"`{page}`, p95", after, "ms", at_most=25)
            yield Row(f"`{page}`, p95", after, "ms", f"at {SMALL} tasks", before, at_most=2)
        watched, alone = side_by_side(10, lambda: tick(homes[1], large, STREAMS), lambda: tick(homes[1], large, 0))
        yield Row(f"A tick with {STREAMS} open streams", watched, "ms", "with none", alone, at_most=1.1)
        peak = Path(f"/proc/{large.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        yield Row("The server's peak memory", int(peak) / 1024, "MB", at_most=60)


def p95s(page, *sites):
    with ExitStack() as stack:
        timers = [timer(site, stack.enter_context(closing(site.connect())), page) for site in sites]
        rounds = [[each() for each in timers] for _ in range(SAMPLES + 3)][3:]
    return [percentile(samples, 95) for samples in zip(*rounds, strict=True)]


def timer(site, connection, page):
    task = site.json(f"/tasks/{site.json('/tasks.json')['tasks'][0]['id']}.json")["task"]
    newest, unseen = {"task": task["id"], "goal": task["goal"], "run": task["runs"][0]["id"]}, count(1)

    def once():
        start = time.perf_counter()
        connection.request("GET", page.format(unseen=next(unseen), **newest), headers=site.signed)
        response = connection.getresponse()
        assert response.read() and response.status == 200
        return 1000 * (time.perf_counter() - start)

    return once


def tick(home, site, streams):
    with ExitStack() as stack, closing(Store.open(home.database)) as store:
        for _ in range(streams):
            stack.enter_context(site.stream()).readline()
        store.append(About(), facts.Resumed())
        return milliseconds([*FACTORY, "tick"], env={**environ, "FACTORY_HOME": str(home.root)})
