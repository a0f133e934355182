"""`factory digest`, `factory scorecard` and `factory cost`."""

from collections.abc import Callable
from datetime import datetime

import click
import msgspec

from factory.cli import common
from factory.cli.common import Command
from factory.cli.output import clip, one_line, print_json, say, section, table
from factory.reports import cost as costs
from factory.reports import digest as digests
from factory.reports import listings, series, units
from factory.reports import scorecard as scorecards
from factory.reports.totals import Scope
from factory.store import Store


def _options(period: str) -> Callable[[Command], Command]:
    since = click.option(
        "--since", default=period, show_default=True, metavar="WHEN", help="12h, 7d, 4w, a date in UTC, or all."
    )
    org = click.option("--org", metavar="NAME", help="Only this org's.")
    return lambda command: since(common.project_filter(org(common.json_option(command))))


def _open(since: str, project: str | None, org: str | None) -> tuple[Store, Scope]:
    store = common.open_store()
    if org is not None and not store.value("select 1 from tallies where org = ?", org):
        common.open_desk().known_org(org)
    return store, Scope.of(since, store.clock(), common.known_project(store, project), org)


def _print_json(store: Store, scope: Scope, report: msgspec.Struct) -> None:
    covered = {"since": listings.iso(scope.since or None), "project": scope.project, "org": scope.org}
    print_json(covered | msgspec.structs.asdict(report) | {"days": series.days(store, scope)})


def _heading(scope: Scope) -> None:
    period = f"Since {datetime.fromtimestamp(scope.since):%Y-%m-%d %H:%M}" if scope.since else "All time"
    say(", ".join(filter(None, (period, scope.project, scope.org))), bold=True)


@click.command()
@_options("24h")
def digest(since: str, project: str | None, org: str | None, as_json: bool) -> None:
    """Sum up what has happened, and what needs you.

    \b
    Examples:
      factory digest
      factory digest --since 7d --project shop
    """
    store, scope = _open(since, project, org)
    report = digests.digest(store, scope)
    if as_json:
        _print_json(store, scope, report)
        return
    _heading(scope)
    say(f"Goals done: {report.goals_done}. Tasks merged: {report.merged}, cancelled: {report.cancelled}.")
    say(f"Passed first time: {_percent(report.first_pass_rate)}. Sent back: {report.sent_back}.")
    say(f"Spent: {_amount(report.tokens, report.usd, report.unpriced)}.")
    section("Goals done", (f"{each.id}  {each.title}: {_line(each.reason)}" for each in report.goals))
    for status, count in (("merged", report.merged), ("cancelled", report.cancelled)):
        lines = [f"{each.id}  {each.title} ({_line(each.reason)})" for each in report.tasks if each.status == status]
        more = [f"{count - len(lines)} earlier: factory task list --status {status}"] if count > len(lines) else []
        section(status.capitalize(), more + lines)
    section("Open", [", ".join(f"{count} {status}" for status, count in report.stages.items())])
    needs = (f"{', '.join(need.subjects)}  {_line(need.reason)}\n  {need.command}" for need in report.needs)
    section("Needs you", needs)


@click.command()
@_options("30d")
def scorecard(since: str, project: str | None, org: str | None, as_json: bool) -> None:
    """Show how often work passes first time and why it is sent back, by role and model.

    \b
    Examples:
      factory scorecard
      factory scorecard --since all --org cheap --json
    """
    store, scope = _open(since, project, org)
    report = scorecards.scorecard(store, scope)
    if as_json:
        _print_json(store, scope, report)
        return
    _heading(scope)
    coders = [("all", report.overall), *((coder.model, coder.quality) for coder in report.coders)]
    table(("CODER", "MERGED", "FIRST PASS", "ROUNDS", "SENT BACK"), (_quality(*each) for each in coders))
    causes = report.overall.sent_back.items()
    section("Sent back because", (f"{times:>4}  {scorecards.CAUSE_NAMES[cause]}" for cause, times in causes))
    say()
    rows = map(_role, report.roles)
    table(("ROLE", "MODEL", "RUNS", "PASSED", "FAILED", "PASS RATE", "CUT SHORT"), rows, "No runs.")


@click.command()
@_options("30d")
@click.option("--top", cls=common.Count, default=costs.TOP, help="List the N costliest.")
def cost(since: str, project: str | None, org: str | None, as_json: bool, top: int) -> None:
    """Show tokens, dollars and time for each merged change, role, goal and task.

    \b
    Examples:
      factory cost
      factory cost --since 7d --top 25 --json
    """
    store, scope = _open(since, project, org)
    report = costs.cost(store, scope, top)
    if as_json:
        _print_json(store, scope, report)
        return
    _heading(scope)
    for name, spend in (("Total", report.total), ("Of that, management", report.management)):
        say(f"{name}: {_amount(spend.tokens, spend.usd, spend.unpriced)}, {units.duration(spend.seconds)} of runs.")
    if each := report.per_change:
        amount, wall = _amount(each.tokens, each.usd, report.total.unpriced), units.duration(each.wall_seconds)
        say(f"For each of {report.merged} merged: {amount}, {wall} from filing to merge.")
    say()
    rows = ((role.role, role.model, role.spend.runs, *_spent(role.spend)) for role in report.roles)
    table(("ROLE", "MODEL", "RUNS", "TOKENS", "COST", "RUN TIME"), rows, "No runs.")
    for kind, works in (("GOAL", report.goals), ("TASK", report.tasks)):
        if works:
            say()
            table((kind, "STATUS", "TOKENS", "COST", "RUN TIME", "WALL TIME", "TITLE"), map(_work, works))


def _quality(coder: str, quality: scorecards.Quality) -> tuple[object, ...]:
    rounds = "-" if quality.rounds is None else f"{quality.rounds:.1f}"
    causes = ", ".join(f"{cause.replace('_', ' ')} {times}" for cause, times in quality.sent_back.items())
    return coder, quality.merged, _percent(quality.first_pass_rate), rounds, causes or "-"


def _role(role: scorecards.Role) -> tuple[object, ...]:
    verdicts = ("-",) * 3 if role.pass_rate is None else (role.passed, role.failed, _percent(role.pass_rate))
    return role.role, role.model, role.runs, *verdicts, role.cut_short


def _work(work: costs.Work) -> tuple[object, ...]:
    return work.id, work.status, *_spent(work), units.duration(work.wall_seconds), work.title


def _spent(spend: costs.Spend | costs.Work) -> tuple[str, str, str]:
    partly = "+" if spend.unpriced and spend.usd is not None else ""
    return units.tokens(spend.tokens), units.dollars(spend.usd) + partly, units.duration(spend.seconds)


def _amount(tokens: float, usd: float | None, unpriced: int) -> str:
    if usd is None:
        return f"{units.tokens(tokens)} tokens" + (", price unknown" if unpriced else "")
    return f"{units.tokens(tokens)} tokens, {'at least ' if unpriced else ''}{units.dollars(usd)}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _line(text: str) -> str:
    return clip(one_line(text), 300)
