"""`factory watch`."""

import textwrap
import time
from datetime import datetime

import click
import msgspec

from factory.cli import common
from factory.cli.output import print_json, say, status_line
from factory.domain import ids
from factory.domain.run import Run
from factory.domain.text import plain, shorten
from factory.host import wake
from factory.host.home import Home
from factory.reports import listings, transcript
from factory.store import Store

POLL = 0.1
BRIEF = 1200
"""Characters shown of a prompt or of a tool's output."""
_COLOURS = {"call": "cyan", "denial": "yellow", "notice": "yellow", "message": "magenta"}


@click.command()
@common.id_argument("task", "goal", "run")
@click.option("--full", is_flag=True, help="Do not shorten prompts and tools' output.")
@click.option("--once", is_flag=True, help="Print what there is, and do not wait for more.")
@common.json_lines_option
def watch(id: str, full: bool, once: bool, as_json: bool) -> None:
    """Follow a run's transcript or a check's output; for a task or goal, its runs, from the latest on.

    It ends when the run has, or when the work is finished or waits for you. Ctrl-C leaves the run alone.

    \b
    Examples:
      factory watch t1
      factory watch r12 --full | less
    """
    home, store = Home.locate(), common.open_store()
    id = (store.run(id) if ids.kind_of(id) == "run" else store.work(id)).id
    follower = _Follower(store, home, id, _Printer(full, as_json))
    while True:
        with store.reading():
            expected, runs = _more_is_expected(store, home, id), follower.runs()
        follower.show(runs)
        if once or not (expected or follower.offsets):
            break
        time.sleep(POLL)
    if not follower.newest and not as_json:
        say(f"{id} has had no run yet; `factory why {id}` shows where it stands.")


def _more_is_expected(store: Store, home: Home, id: str) -> bool:
    if ids.kind_of(id) == "run" or not wake.driver(home):
        return False
    (work,) = (listings.tasks if ids.kind_of(id) == "task" else listings.goals)(store, number=ids.number(id))
    return not store.work(id).end and not (work["status"] == "held" and work["command"])


class _Printer:
    def __init__(self, full: bool, as_json: bool) -> None:
        self._full, self._as_json, self._speaker = full, as_json, ""

    def line(self, run: Run, line: transcript.Line) -> None:
        if self._as_json:
            print_json({"run": run.id, "role": run.role, **msgspec.structs.asdict(line)})
            return
        self._introduce(run)
        if line.kind == "log":
            say(line.text)
            return
        text = shorten(line.text, BRIEF) if line.kind in ("prompt", "output") and not self._full else line.text
        label = f"{datetime.fromtimestamp(line.at or run.started):%H:%M:%S} {line.kind:8}"
        body = f"{line.tool}: {text}" if line.tool and line.kind == "call" else text
        indented = textwrap.indent(plain(body), " " * len(label)).strip()
        click.echo(click.style(label, fg=_COLOURS.get(line.kind), dim=line.kind not in _COLOURS) + indented)

    def ending(self, run: Run) -> None:
        if not self._as_json:
            self._introduce(run)
            say(status_line(f"{run.id} ended as {run.outcome}", run.detail), bold=True)

    def _introduce(self, run: Run) -> None:
        """Reviews go side by side, so each change of speaker is marked."""
        if self._speaker != run.id:
            self._speaker = run.id
            say(f"== {run.id}: {run.role} on {run.about.subject}", bold=True)


class _Follower:
    def __init__(self, store: Store, home: Home, id: str, printer: _Printer) -> None:
        self._store, self._home, self._id, self._printer = store, home, id, printer
        self.offsets: dict[str, int] = {}
        """How far each run has been shown, until it has ended."""
        self.newest = 0

    def runs(self) -> list[Run]:
        kind = ids.kind_of(self._id)
        own = f"{'id' if kind == 'run' else kind} = ?"
        if self.newest:
            new = self._store.views.where(Run, f"{own} and number > ?", self._id, self.newest)
        else:
            every = self._store.views.where(Run, own, self._id)
            new = [run for run in every if run.ended is None] or every[-1:]
            self.newest = every[-1].number if every else 0
        self.newest = max([self.newest, *(run.number for run in new)])
        return [*map(self._store.run, self.offsets), *new]

    def show(self, runs: list[Run]) -> None:
        """The runs were read before their files are, so nothing that an ended one wrote is missed."""
        for run in runs:
            page = transcript.Page([], self.offsets.pop(run.id, 0), more=True)
            while page.more:
                page = transcript.read(self._home, run, page.offset)
                for line in page.lines:
                    self._printer.line(run, line)
            if run.ended is None:
                self.offsets[run.id] = page.offset
            else:
                self._printer.ending(run)
