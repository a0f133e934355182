"""`factory runs` and `factory log`."""

import sys
from datetime import datetime

import click
import msgspec

from factory.cli import common
from factory.cli.output import clip, one_line, print_json, say, table
from factory.domain import ids
from factory.reports import listings, story, units
from factory.store import Store
from factory.store.log import Row

limit_option = click.option(
    "--limit", cls=common.Count, help="The newest N; 0 for all. By default 100, or all with --json."
)


@click.command()
@common.id_argument("task", "goal", required=False)
@click.option("--chores", is_flag=True, help="Also the runs that fetch, land, clean and notify.")
@limit_option
@common.json_option
def runs(id: str | None, chores: bool, limit: int | None, as_json: bool) -> None:
    """List the runs of agents and checks, or those of one task or goal.

    \b
    Examples:
      factory runs
      factory runs t1 --json
    """
    store = common.open_store()
    found = listings.runs(store, _limit(limit, as_json), chores, **_about(store, id))
    if as_json:
        print_json(found)
    else:
        headings = ("ID", "ROLE", "ON", "WORKER", "OUTCOME", "TIME", "COST", "DETAIL")
        table(headings, map(_run_row, found), "No runs yet.", optional="WORKER")


def _run_row(run: listings.Json) -> tuple[object, ...]:
    took, cost = "", units.cost(run["tokens"], run["usd"]) if run["tokens"] else ""
    if run["ended"]:
        started, ended = datetime.fromisoformat(run["started"]), datetime.fromisoformat(run["ended"])
        took = units.duration((ended - started).total_seconds())
    subject, outcome = run["task"] or run["goal"], run["outcome"] or "running"
    return run["id"], run["role"], subject, run["worker"], outcome, took, cost, run["detail"]


@click.command()
@common.id_argument("task", "goal", "run", required=False)
@click.option("--kind", help="Only events of this kind, such as verdict_given or denied.")
@limit_option
@common.json_lines_option
def log(id: str | None, kind: str | None, limit: int | None, as_json: bool) -> None:
    """Show the log, or the events of one task, goal or run.

    \b
    Examples:
      factory log t1
      factory log --kind denied --json
    """
    from factory.config.spelling import nearest
    from factory.domain.facts import KINDS

    if kind is not None and kind not in KINDS:
        raise click.BadParameter(f"no event is {kind[:40]!r}; {nearest(kind, KINDS)}", param_hint="--kind")
    store = common.open_store()
    for row in listings.events(store, _limit(limit, as_json), kind=kind, **_about(store, id)):
        if as_json:
            sys.stdout.buffer.write(msgspec.json.encode(listings.event(row)) + b"\n")
        else:
            say(_event_line(row))
    sys.stdout.flush()


def _event_line(row: Row) -> str:
    event, when = row.event, datetime.fromtimestamp(row.at)
    sentence = one_line(story.tell(event) or f"{row.kind.replace('_', ' ')} {row.run or ''}")
    return f"{row.seq:>6}  {when:%m-%d %H:%M:%S}  {event.about.subject:7}  {clip(sentence, 200)}"


def _limit(limit: int | None, as_json: bool) -> int:
    if limit is None:
        return common.ALL if as_json else listings.PAGE
    return limit or common.ALL


def _about(store: Store, id: str | None) -> dict[str, str]:
    """The filter for one record, which must exist."""
    if id is None:
        return {}
    kind = ids.kind_of(id)
    return {kind: (store.run(id) if kind == "run" else store.work(id)).id}
