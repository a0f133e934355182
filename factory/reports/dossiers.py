"""All that is known of one task, goal or run: `details`, with its history and the files that its runs left."""

from collections.abc import Sequence

from factory.domain.run import Run
from factory.host.home import Home
from factory.reports import browse, details, diffs, overview, transcript
from factory.reports.listings import Json
from factory.store import Store

OUTPUT = 8000
"""Bytes from the end of a check's output."""


def task(store: Store, home: Home, id: str) -> Json:
    found, runs = store.task(id), store.views.where(Run, "task = ?", id)
    checked = store.run(found.check.run) if found.check and found.check.run else None
    return (details.task(store, id) | details.why(store, id)) | {
        "runs": [browse.run_row(run) for run in runs],
        "timeline": _rounds(runs),
        "wall_seconds": (found.moved if found.end else store.clock()) - found.created,
        "dispute": found.dispute,
        "check": found.check,
        "output": _tail(home, checked) if checked else "",
        "diff": diffs.of_task(home, found),
    }


def _rounds(runs: Sequence[Run]) -> list[list[str]]:
    """The ids of the runs in each. One begins when a coder starts on something that others have looked at."""
    rounds: list[list[Run]] = []
    for run in runs:
        if not rounds or (run.role == "coder" and rounds[-1][-1].role != "coder"):
            rounds.append([])
        rounds[-1].append(run)
    return [[run.id for run in each] for each in rounds]


def goal(store: Store, id: str) -> Json:
    found = store.goal(id)
    team = store.query(
        "select role, runtime, model, count(*) as runs, sum(tokens) as tokens, sum(usd) as usd, max(id) as last"
        " from runs where goal = ? and runtime is not null group by role, runtime, model order by min(number)",
        id,
    )
    return details.goal(store, id) | {
        "team": team,
        "audits": found.audits,
        "report": found.end_reason if found.end == "done" else None,
        "wall_seconds": (found.moved if found.end else store.clock()) - found.created,
    }


def run(store: Store, home: Home, id: str, offset: int | None) -> Json:
    """Without an offset, a finished run is read from its start and a running one near its end."""
    found = store.run(id)
    if offset is None:
        offset = 0 if found.ended else max(0, _size(home, found) - transcript.PAGE // 2)
    live = next((tile for tile in overview.tiles(store, home, browse.Scope()) if tile["run"] == id), None)
    page = transcript.read(home, found, offset)
    return browse.run_row(found) | {
        "title": overview.subject(store, found.about.subject).get("title"),
        "commit": found.order.commit,
        "steps": found.steps,
        "refused_hosts": found.refused_hosts,
        "live": live,
        "transcript": {"from": offset, "next": page.offset, "more": page.more, "lines": page.lines},
    }


def _tail(home: Home, check: Run) -> str:
    return "".join(line.text for line in transcript.read(home, check, _size(home, check) - OUTPUT).lines)


def _size(home: Home, run: Run) -> int:
    return transcript.read(home, run, 2**62).offset
