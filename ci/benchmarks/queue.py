"""The merge queue's throughput, and what one bad change costs it.

Sixteen changes are checked and approved while landings are frozen, and the base then moves, so that no candidate has a
result yet. The check takes 5 s from there on. The clock runs from `factory unfreeze` until `factory run` has landed all
sixteen, once with the default batch and once with `max_batch = 1`. Git, the sandbox and the log are real.

The bad change passes alone and fails on the moved base. Its worst position is found by playing all sixteen on the pure
plan; the figure is every check run that a real queue then makes, diagnostic ones included, with no delay in the check.
"""

import time

from ci.benchmarks import Row
from tests.queue.model import Queue
from tests.queue.support import line_up
from tests.support import repos
from tests.support.factory import Shop

CHANGES, CHECK_SECONDS = 16, 5
CHECK = "test ! -e delay || { sleep $(cat delay) && test ! -e bad; }"


def measure(folder):
    batched, single = (_per_minute(folder / f"batch-{size}", size) for size in (CHANGES, 1))
    yield Row(
        f"{CHANGES} good changes, {CHECK_SECONDS} s check", batched, "a minute", "max_batch = 1", single, at_least=8
    )
    worst = max(range(1, CHANGES + 1), key=lambda bad: Queue(CHANGES, lambda tree: bad not in tree).checks)
    yield Row(f"One bad change, number {worst} of {CHANGES}", _checks(folder / "bad", worst), "check runs", at_most=8)


def _per_minute(folder, max_batch):
    with Shop(folder) as shop:
        ids = _prepare(shop, max_batch, CHECK_SECONDS)
        start = time.time()
        shop("unfreeze")
        shop("run", timeout=600)
        assert sorted(shop.landed()) == ids
        with shop.store() as store:
            return CHANGES * 60 / (store.value("select max(at) from events where kind = 'merged'") - start)


def _checks(folder, position):
    with Shop(folder) as shop:
        ids = _prepare(shop, CHANGES, 0, bad=position)
        before = len(shop.runs("check"))
        shop.agents('def coder(): return {"blocked": "The benchmark ends here."}')
        shop("unfreeze")
        shop("run", expect=4, timeout=600)
        culprit = ids.pop(position - 1)
        assert (shop.landed(), [run["task"] for run in shop.runs("coder")]) == (ids, [culprit])
        return len(shop.runs("check")) - before


def _prepare(shop, max_batch, delay, bad=None):
    shop.configure(max_batch=max_batch)
    shop.project(check=CHECK)
    ids = line_up(shop, *({"bad" if n == bad else f"good-{n}": str(n)} for n in range(1, CHANGES + 1)))
    repos.commit(shop.repo, {"delay": str(delay)})
    return ids
