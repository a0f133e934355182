"""Recurring requests. The tick files them: see `plan.upkeep.schedules`."""

from factory.config.spelling import nearest, require_name
from factory.desk.desk import Desk
from factory.domain import cron, facts, owner
from factory.domain.controls import Schedule
from factory.domain.errors import BadInput
from factory.domain.text import plain
from factory.domain.work import About

MAX_SCHEDULES = 50


def add(desk: Desk, name: str, project: str, when: str, request: str) -> Schedule:
    require_name(name, "schedule")
    request, when = owner.words(plain(request), "request"), " ".join(when.split())
    schedule = Schedule(project, when, request, cron.next_after(when, desk.store.clock()))
    with desk.writing() as store:
        if name in (schedules := store.controls().schedules):
            raise BadInput(f"there is already a schedule {name}; `factory schedule remove {name}` frees the name")
        if len(schedules) >= MAX_SCHEDULES:
            raise BadInput(f"there are at most {MAX_SCHEDULES} schedules; drop one with `factory schedule remove`")
        store.append(About(), facts.ScheduleSet(name, schedule))
    return schedule


def remove(desk: Desk, name: str) -> None:
    with desk.writing() as store:
        if name not in (schedules := store.controls().schedules):
            hint = nearest(name, schedules) if schedules else "`factory schedule add` makes one"
            raise BadInput(f"there is no schedule {name[:80]!r}; {hint}")
        store.append(About(), facts.ScheduleSet(name, None))
