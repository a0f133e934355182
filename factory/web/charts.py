"""Bar charts by day or week. Positions are percentages, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from markupsafe import Markup

from factory.reports.series import Day

LABELS = 5
STEPS = 4


class Plot(NamedTuple):
    bars: Markup
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]


def plot(days: Sequence[Day], field: str, layout: str, least: float, scale: float) -> Plot:
    """`layout` formats a scaled value with its unit. The axis reaches at least `least`. An unknown value has no bar."""
    values = {n: value * scale for n, day in enumerate(days) if (value := getattr(day, field)) is not None}
    step = _step(max([least, *values.values()]), whole=least >= STEPS)
    slot = 100 / len(days)

    def bar(n: int, value: float) -> str:
        """Not in the template, since a page has hundreds of these. Nothing in one was written by a user."""
        height = max(100 * value / (step * STEPS), 0.6)  # A zero shows, and so differs from an unknown.
        box = f'x="{(n + 0.15) * slot:.2f}%" y="{100 - height:.1f}%" width="{0.7 * slot:.2f}%" height="{height:.1f}%"'
        return f"<rect {box}><title>{days[n].day}: {layout.format(round(value, 2))}</title></rect>"

    every = math.ceil(len(days) / LABELS)
    labelled = range(len(days) - 1 - every // 2, -1, -every)
    return Plot(
        Markup("".join(bar(n, value) for n, value in values.items())),
        [(round((n + 0.5) * slot, 2), f"{date.fromisoformat(days[n].day):%b %-d}") for n in labelled],
        [(100 - 100 * n / STEPS, layout.format(n * step)) for n in range(STEPS + 1)],
    )


def _step(highest: float, whole: bool) -> float:
    """The smallest round step with which the axis reaches this high."""
    power = 10.0 ** math.floor(math.log10(highest / STEPS))
    steps = (factor * power for factor in (1, 2, 2.5, 3, 4, 5, 6, 8, 10))
    return next(step for step in steps if step * STEPS >= highest * (1 - 1e-9) and (step.is_integer() or not whole))
