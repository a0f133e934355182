"""Benchmarks. Each public module here has `measure(folder) -> Iterable[Row]`, and may name `EXTRAS` for ci/setup."""

import statistics
import subprocess
import time
from typing import NamedTuple


class Row(NamedTuple):
    """Ours beside a peer or baseline from the same run. With no peer, the target is for the figure itself."""

    what: str
    ours: float
    unit: str
    against: str = ""
    theirs: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def figure(self):
        return self.ours if self.theirs is None else self.ours / self.theirs

    @property
    def met(self):
        return (self.at_most is None or self.figure <= self.at_most) and self.figure >= (self.at_least or 0)


def milliseconds(argv, **options):
    start = time.perf_counter()
    subprocess.run(argv, check=True, stdout=subprocess.PIPE, **options)
    return 1000 * (time.perf_counter() - start)


def side_by_side(times, *trials):
    """The median of each trial, taken in turns after a warm-up, so that the machine's moods fall on all alike."""
    rounds = [[trial() for trial in trials] for _ in range(times + 1)][1:]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def percentile(samples, share):
    return statistics.quantiles(samples, n=100, method="inclusive")[share - 1]
