"""`factory runs` and `factory log`."""

import sys
from datetime import datetime

import click
import msgspec

from factory.cli import common
from factory.cli.output import clip, print_json, say, table
from factory.domain import ids
from factory.reports import listings, story, units
from factory.store import Store


@click.command()
@click.argument("id", required=False)
@click.option("--chores", is_flag=True, help="Also the runs that fetch, land, clean and notify.")
@click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    metavar="N",
    help="The newest N; 0 for all. By default 100, or all with --json.",
)
@common.json_option
def runs(id: str | None, chores: bool, limit: int | None, as_json: bool) -> None:
    """List the runs of agents and checks, or those of one task or goal.

    \b
    Examples:
      factory runs
      factory runs t1 --json
    """
    store = common.open_store()
    found = listings.runs(store, _limit(limit, as_json), chores, **_about(store, id, "task", "goal"))
    if as_json:
        return print_json(found)
    rows = (
        (
            run["id"],
            run["role"],
            run["task"] or run["goal"],
            run["outcome"] or "running",
            _took(run),
            _cost(run),
            run["detail"],
        )
        for run in found
    )
    return table(("ID", "ROLE", "ON", "OUTCOME", "TIME", "COST", "DETAIL"), rows, "No runs yet.")


@click.command()
@click.argument("id", required=False)
@click.option("--kind", help="Only events of this kind, such as verdict_given or denied.")
@click.option(
    "--limit",
    type=click.IntRange(0, 10**9),
    metavar="N",
    help="The newest N; 0 for all. By default 100, or all with --json.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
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
    for row in listings.events(store, _limit(limit, as_json), kind=kind, **_about(store, id, "task", "goal", "run")):
        if as_json:
            sys.stdout.buffer.write(msgspec.json.encode(listings.event(row)) + b"\n")
        else:
            event = row.event
            sentence = " ".join((story.tell(event) or f"{row.kind.replace('_', ' ')} {row.run or ''}").split())
            when = datetime.fromtimestamp(row.at)
            say(f"{row.seq:>6}  {when:%m-%d %H:%M:%S}  {event.about.subject:7}  {clip(sentence, 200)}")
    sys.stdout.flush()


def _limit(limit: int | None, as_json: bool) -> int:
    return -1 if limit == 0 or (limit is None and as_json) else limit or listings.PAGE


def _about(store: Store, id: str | None, *kinds: ids.Kind) -> dict[str, str]:
    if id is None:
        return {}
    kind = ids.kind_of(id := ids.parse(id, *kinds))
    return {kind: (store.run(id) if kind == "run" else store.work(id)).id}


def _took(run: listings.Json) -> str:
    if not run["ended"]:
        return ""
    return units.duration(
        (datetime.fromisoformat(run["ended"]) - datetime.fromisoformat(run["started"])).total_seconds()
    )


def _cost(run: listings.Json) -> str:
    return units.cost(run["tokens"], run["usd"]) if run["tokens"] else ""
