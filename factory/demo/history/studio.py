"""Where an invented history is played: the real store under a fake clock, with parts that sleep by yielding."""

import heapq
import math
import random
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Self, TypeVar

import msgspec
import tomlkit

from factory.config import load
from factory.demo.history.repository import Repository
from factory.demo.history.script import Sketch
from factory.domain import facts, ids
from factory.domain.errors import BadInput
from factory.domain.progress import Progress
from factory.domain.project import Policy
from factory.domain.task import Task
from factory.domain.transcript import Entry
from factory.domain.usage import Usage
from factory.domain.work import About
from factory.host.home import Home
from factory.runs.supervisor.output import LOG, PROGRESS, TRANSCRIPT
from factory.store import Store
from factory.store.views import OPEN_TASKS

RUNTIME = "scripted"
FOREVER = math.inf

T = TypeVar("T")
Part = Generator[float, None, T]
"""Yields the seconds that it sleeps."""


class Studio:
    def __init__(self, home: Home, start: float, end: float, sketches: Sequence[Sketch], transcripts: bool) -> None:
        if home.database.exists() or home.config.exists():
            raise BadInput(f"{home.root} already holds a factory; an invented history needs an empty folder")
        self.home, self.now, self.end, self.transcripts = home, start, end, transcripts
        self.dice = random.Random(7)
        self._cues: list[tuple[float, int, Part[None]]] = []
        self._counts: Counter[str] = Counter()
        self.repositories: dict[str, Repository] = {}
        home.create()
        self.store = Store.open(home.database, clock=lambda: self.now)
        projects = sorted({sketch.project for sketch in sketches})
        for name in projects:
            files = {sketch.path: sketch.before for sketch in sketches if sketch.project == name and sketch.before}
            self.repositories[name] = Repository(home.clone(name), home.root / f"repos/{name}.git", files, start)
        home.config.write_text(tomlkit.dumps(_config(projects)))
        config = load(home)
        for name, repository in self.repositories.items():
            self.store.append(About(name), facts.PolicySet(Policy.of(config, name)), facts.BaseSeen(repository.base))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with closing(self.store):
            for name, repository in self.repositories.items():
                unfinished = self.store.views.where(Task, f"project = ? and {OPEN_TASKS}", name)
                repository.close({task.branch: task.commit for task in unfinished if task.commit})

    def cue(self, at: float, part: Part[None]) -> None:
        self._counts["cue"] += 1
        heapq.heappush(self._cues, (at, self._counts["cue"], part))

    def play(self) -> None:
        """Up to the end, in one transaction."""
        with self.store.transaction():
            while self._cues and self._cues[0][0] <= self.end:
                self.now, _, part = heapq.heappop(self._cues)
                if (seconds := next(part, None)) is not None:
                    self.cue(self.now + seconds, part)

    def next_id(self, kind: ids.Kind) -> str:
        """Counted here, since asking the store would write out its views each time."""
        self._counts[kind] += 1
        return ids.make(kind, self._counts[kind])

    def leave(self, run: str, output: Sequence[Entry] | str, until: float, usage: Usage) -> None:
        """The files that a supervisor would have written between now and `until`."""
        (folder := self.home.run(run)).mkdir(parents=True)
        if isinstance(output, str):
            (folder / LOG).write_text(output)
            activity = output.partition("\n")[0].removeprefix("$ ")
        else:
            step = (until - self.now) / len(output)
            lines = [{"at": self.now + n * step, **msgspec.to_builtins(each)} for n, each in enumerate(output, 1)]
            (folder / TRANSCRIPT).write_bytes(msgspec.json.Encoder().encode_lines(lines))
            last = [each for each in output if each.kind != "output"][-1]
            activity = f"{last.tool or ''} {last.text}".strip()
        (folder / PROGRESS).write_bytes(msgspec.json.encode(Progress(until, activity, usage)))


def _config(projects: Sequence[str]) -> dict[str, object]:
    """Its one runtime only fails, so that nobody spends anything by running this factory."""
    return {
        "runtime": RUNTIME,
        "max_agents": 6,
        "budget": {"day_usd": 30},
        "limits": {"max_load": 100},
        "runtimes": {RUNTIME: {"kind": "command", "command": ["false"]}},
        "projects": {name: {"repo": f"repos/{name}.git", "check": "pytest -q"} for name in projects},
    }
