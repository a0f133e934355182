"""The factory's state as files that need no Factory to read: markdown for goals and tasks, and the log."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import msgspec

from factory.domain import ids
from factory.domain.config import Export
from factory.domain.facts import Exported
from factory.domain.text import every_string
from factory.reports import listings, story, units
from factory.store import Store
from factory.store.log import Row

EVENTS_PER_FILE = 1000
Clean = Callable[[str], str]


def digest(settings: Export) -> str:
    return hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:16]


def behind_since(store: Store, settings: Export) -> float | None:
    """When the oldest event that the export lacks was logged. An export's own events do not count."""
    last = store.latest(Exported)
    if not last or last.destinations != digest(settings):
        return 0
    own = "select 1 from runs where number = cast(substr(events.run, 3) as integer) and role = 'export'"
    since: float | None = store.value(
        f"select at from events where seq > ? and not exists ({own}) order by seq limit 1", last.upto
    )
    return since


def files(store: Store, after: int, clean: Clean) -> Iterator[tuple[str, str]]:
    """The name and text of each file that the events after this one change. All outside text goes through `clean`."""
    pages, log = _Pages(store, clean), "log"
    for restored in store.rows("kind = 'restored'"):  # The earlier export may be the only copy of what was lost.
        log, after = f"log-{restored.hash[:8]}", after if after >= restored.seq else 0
    yield "README.md", pages.index(log)
    for kind, page in (("goal", pages.goal), ("task", pages.task)):
        for row in store.query(f"select distinct {kind} as id from events where seq > ? and {kind} not null", after):
            yield f"{kind}s/{row['id']}.md", page(row["id"])
    rows = store.rows("seq > ?", after - after % EVENTS_PER_FILE)
    for number, chunk in groupby(rows, lambda row: (row.seq - 1) // EVENTS_PER_FILE):
        yield f"{log}/{number:06}.jsonl", "".join(_json_line(row, clean) for row in chunk)


def _json_line(row: Row, clean: Clean) -> str:
    event = listings.event(row)
    return msgspec.json.encode(event | {"body": every_string(event["body"], clean)}).decode() + "\n"


class _Pages:
    def __init__(self, store: Store, clean: Clean) -> None:
        self._store, self._clean = store, clean

    def index(self, log: str) -> str:
        goals, tasks = (listing(self._store, -1)[::-1] for listing in (listings.goals, listings.tasks))
        return _page(
            "Factory",
            f"As of event {self._store.head().seq}. The whole log is in `{log}/`.",
            {"Goals": self._table(goals, ""), "Tasks": self._table(tasks, "")},
        )

    def goal(self, id: str) -> str:
        goal, (row,) = self._store.goal(id), listings.goals(self._store, number=ids.number(id))
        sections = {
            "Request": self._block(goal.request),
            "Success criteria": self._list(goal.success),
            "Tasks": self._table(listings.tasks(self._store, -1, goal=id), "../"),
            "History": self._history("goal = ? and task is null", id),
        }
        return _page(f"{id}: {self._line(goal.name)}", self._standing(row), sections)

    def task(self, id: str) -> str:
        task, (row,) = self._store.task(id), listings.tasks(self._store, number=ids.number(id))
        findings = (
            f"{verdict.role} on {verdict.commit[:8]}, {finding.severity}: {finding.text}"
            for verdict in task.verdicts
            for finding in verdict.findings
        )
        sections = {
            "Goal": _link(task.goal, "../") if task.goal else "",
            "Spec": self._block(task.brief.spec),
            "Criteria": self._list(task.brief.accept),
            "Proofs": self._block("\n".join(task.brief.proofs)),
            "Findings": self._list(findings),
            "History": self._history("task = ?", id),
        }
        return _page(f"{id}: {self._line(task.brief.title)}", self._standing(row), sections)

    def _standing(self, row: listings.Json) -> str:
        cost = units.cost(row["tokens"], row["usd"])
        return self._list([f"Project: {row['project']}", f"Status: {row['status']} {row['reason']}", f"Cost: {cost}"])

    def _history(self, condition: str, id: str) -> str:
        told = ((row.at, story.tell(row.event)) for row in self._store.rows(condition, id))
        return self._list(f"{listings.iso(at)} {sentence}" for at, sentence in told if sentence)

    def _table(self, rows: list[listings.Json], root: str) -> str:
        lines = [
            f"| {_link(row['id'], root)} | {row['project']} | {row['status']} | {self._line(row['title'])} |"
            for row in rows
        ]
        return "\n".join(["| Id | Project | Status | Title |", "|---|---|---|---|", *lines]) if lines else ""

    def _list(self, items: Iterable[str]) -> str:
        return "\n".join(f"- {self._line(item)}" for item in items)

    def _line(self, text: str) -> str:
        """Escaped, so that no link, image or HTML in it is rendered."""
        return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", " ".join(self._clean(text).split()))

    def _block(self, text: str) -> str:
        return "\n".join(f"    {line}" for line in self._clean(text).splitlines())


def _link(id: str, root: str) -> str:
    return f"[{id}]({root}{ids.kind_of(id)}s/{id}.md)"


def _page(title: str, opening: str, sections: dict[str, str]) -> str:
    return (
        "\n\n".join([f"# {title}", opening, *(f"## {name}\n\n{body}" for name, body in sections.items() if body)])
        + "\n"
    )
