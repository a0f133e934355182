"""Ids: G-001, T-0001, R-00001."""

import re
from typing import Literal

from factory.domain.errors import BadInput

Kind = Literal["goal", "task", "run"]

_DIGITS: dict[Kind, int] = {"goal": 3, "task": 4, "run": 5}


def make(kind: Kind, number: int) -> str:
    return f"{kind[0].upper()}-{number:0{_DIGITS[kind]}}"


def parse(text: str, *kinds: Kind) -> str:
    """The canonical form of an id as someone typed it: `t1` and `T-1` are T-0001."""
    if match := re.fullmatch(r"([a-z])-?([0-9]{1,12})", text.strip().lower()):
        for kind in kinds:
            if kind[0] == match[1]:
                return make(kind, int(match[2]))
    examples = " or ".join(make(kind, 1) for kind in kinds)
    raise BadInput(f"{text[:40]!r} is not a {' or '.join(kinds)} id; write it like {examples}")


def kind_of(id: str) -> Kind:
    return next(kind for kind in _DIGITS if kind[0] == id[0].lower())


def number(id: str) -> int:
    return int(id[2:])


def is_work(subject: str) -> bool:
    """Whether it names a task or a goal, and not a run, a project, a runtime or a chore."""
    return subject[:2] in ("T-", "G-") and subject[2:].isdigit()
