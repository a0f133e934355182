"""A task's change, as files and numbered lines."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Literal

from factory.domain.errors import FactoryError
from factory.domain.record import Record
from factory.domain.task import Task
from factory.git.clone import Clone
from factory.host.home import Home

MAX_BYTES = 200_000
MAX_LINES = 1500

Kind = Literal["same", "added", "removed", "hunk", "note"]


class Line(Record, frozen=True):
    kind: Kind
    text: str
    old: int | None = None
    new: int | None = None


class File(Record, frozen=True):
    path: str
    added: int
    removed: int
    lines: list[Line]


class Diff(Record, frozen=True):
    files: list[File]
    cut: bool
    problem: str | None


def of_task(home: Home, task: Task) -> Diff | None:
    if not task.change:
        return None
    clone = home.clone(task.project)
    if not (clone / "objects").is_dir():  # Opening a clone would create it.
        return Diff([], False, f"The factory's clone of {task.project} is gone.")
    try:
        return _between(clone, task.change.fork, task.change.commit)
    except FactoryError as error:
        return Diff([], False, str(error))


@lru_cache(maxsize=8)
def _between(clone: Path, old: str, new: str) -> Diff:
    """Remembered, since an open page asks again on every change to the log."""
    return parse(Clone(clone).diff(old, new, MAX_BYTES))


def parse(patch: str) -> Diff:
    lines = patch.removesuffix("\n").split("\n")
    cut = len(lines) > MAX_LINES or lines[-1].startswith("[cut after")
    sections: list[list[str]] = []
    for line in lines[:MAX_LINES]:
        if line.startswith("diff --git "):
            sections.append([])
        if sections:
            sections[-1].append(line)
    return Diff([_file(*section) for section in sections], cut, None)


def _file(header: str, *rest: str) -> File:
    names = header.removeprefix("diff --git ")
    path = names[len(names) // 2 + 1 :].strip('"').removeprefix("b/")  # The two names are the same, but in a rename.
    lines: list[Line] = []
    old = new = -1
    for text in rest:
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
            old, new = int(hunk[1]), int(hunk[2])
            lines.append(Line("hunk", text))
        elif old < 0:
            path = text.removeprefix("rename to ") if text.startswith("rename to ") else path
            if not text.startswith(("index ", "--- ", "+++ ", "new file mode 100644")):
                lines.append(Line("note", text))
        elif text.startswith("+"):
            lines.append(Line("added", text[1:], None, new))
            new += 1
        elif text.startswith("-"):
            lines.append(Line("removed", text[1:], old))
            old += 1
        elif text.startswith(" "):
            lines.append(Line("same", text[1:], old, new))
            old, new = old + 1, new + 1
        else:
            lines.append(Line("note", text))
    kinds = [line.kind for line in lines]
    return File(path, kinds.count("added"), kinds.count("removed"), lines)
