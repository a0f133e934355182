"""A few weeks in the life of an invented factory, for `factory demo --serve`. No model wrote or judged any of it."""

import random
import time
from itertools import cycle

from factory.demo.history import goals, routine
from factory.demo.history.script import Setback
from factory.demo.history.studio import Studio
from factory.demo.history.work import goal, task
from factory.domain.plan.steps import Wait
from factory.domain.spans import DAY, HOUR
from factory.domain.task import Task
from factory.host.home import Home
from factory.tick import waits

DAYS = 30
SETBACKS: list[tuple[Setback, ...]] = [(), (), ("reviewer",), (), (), ("check",), (), ("qa",), (), ("reviewer", "qa")]


def write(home: Home) -> None:
    """Into a home that has no log yet. It ends now, with work in hand."""
    now, dice = time.time(), random.Random(1)
    backlog = routine.catalogue()
    dice.shuffle(backlog)
    scripted = [sketch for _, wish in goals.WISHES for sketch in wish.sketches] + [
        sketch for _, sketch in goals.SKETCHES
    ]
    with Studio(home, now - DAYS * DAY, now, backlog + scripted, transcripts=True) as studio:
        troubles = cycle(SETBACKS)
        for days_ago in range(DAYS - 1, -1, -1):
            for _ in range(min(len(backlog), dice.randint(1, 3) + (DAYS - days_ago) // 8)):
                sketch = backlog.pop()._replace(setbacks=next(troubles), denials=int(dice.random() < 0.2))
                studio.cue(now - days_ago * DAY - dice.uniform(3, 13) * HOUR, task(studio, sketch))
        for hours_ago, wish in goals.WISHES:
            studio.cue(now - hours_ago * HOUR, goal(studio, wish))
        for hours_ago, sketch in goals.SKETCHES:
            studio.cue(now - hours_ago * HOUR, task(studio, sketch))
        studio.play()
        unstarted = studio.store.views.where(Task, "status = 'todo'")
        waits.save(studio.store, [Wait(each.id, f"it waits for {', '.join(each.after)}") for each in unstarted])
    (home.root / "fictional").touch()  # The web UI says so on each page, and stops its clock here.
