"""`factory audit`."""

import re
import sys
from datetime import UTC, datetime

import click
import msgspec

from factory.cli import common
from factory.cli.output import print_json, say, section
from factory.desk import Desk
from factory.domain.errors import BadInput, FactoryError, IntegrityError, Refused
from factory.host import atomic
from factory.host.home import Home
from factory.reports import audit as auditing
from factory.reports.audit import Audit, Branch
from factory.store.format import Foreign

SHOWN = 10


@click.command()
@click.option(
    "--excuse",
    multiple=True,
    metavar="COMMIT",
    help="Answer for a landing that you removed from the base, or for another factory's commits up to this one.",
)
@click.option("--rebuild", is_flag=True, help="First derive the views from the log again.")
@common.json_option
def audit(excuse: tuple[str, ...], rebuild: bool, as_json: bool) -> None:
    """Verify the log's chain, its views, and every commit on each base. Exits 5 at the first break, and names it.

    \b
    Examples:
      factory audit
      factory audit --json | jq .projects
    """
    if odd := [commit for commit in excuse if not re.fullmatch(r"[0-9a-f]{7,64}", commit)]:
        raise BadInput(f"{odd[0][:80]!r} is not a commit; give at least the first 7 digits of its hash")
    desk = common.open_desk()
    try:
        if rebuild:
            desk.store.rebuild()
        found = _audit(desk, excuse)
    except IntegrityError as error:  # The file is too damaged to open.
        found = Audit(problem=str(error))
    except Foreign:
        found = Audit(
            problem=f"{desk.home.database} is not a log; put a backup in its place with `factory restore FILE`"
        )
    summary = {
        "at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "ok": found.ok,
        "events": found.events,
        "commits": found.commits,
        "problem": found.problem or found.doubt,
    }
    # For the web UI. It stays out of the log, which an audit must be able to judge without changing.
    atomic.write(desk.home.root / "audit.json", msgspec.json.encode(summary), 0o600)
    if as_json:
        print_json({**summary, "head": found.head, "projects": found.projects})
    elif not found.problem:
        _show(found)
    if found.problem:
        raise IntegrityError(found.problem)
    if found.doubt:
        raise (FactoryError if found.unread else Refused)(found.doubt)


def _audit(desk: Desk, excused: tuple[str, ...]) -> Audit:
    def fetch(project: str) -> Branch:
        repository = desk.world.repository(project)
        return Branch.of(repository.clone, *repository.forge.fetch())

    length, hidden = desk.store.head().seq, not sys.stderr.isatty()
    with click.progressbar(length=length, label="Replaying the log", file=sys.stderr, hidden=hidden) as bar:
        return auditing.audit(desk.store, desk.config.projects, fetch, excused, bar.update)


def _show(found: Audit) -> None:
    if found.events:
        say(f"The log is intact, and its views agree with it: {found.events:,} events, the last {found.head[:12]}.")
    else:
        say(f"The log in {Home.locate().root} is empty. If that is a surprise, check FACTORY_HOME.")
    for project, history in found.projects.items():
        say(f"{project}: {history.verified:,} of the commits on {history.base} are the factory's, and match the log.")
    for project, history in found.projects.items():
        for heading, listing in {
            "the owner's commits": history.owner,
            "not verified, because the log was restored from an older backup": history.unlogged,
            "not verified, because a factory landed them before this log began": history.inherited,
            "not verified, and excused by you": history.excused,
        }.items():
            lines = [f"{each['commit'][:12]}  {each['subject']}" for each in listing.newest[:SHOWN]]
            more = [f"and {listing.count - SHOWN:,} more"] if listing.count > SHOWN else []
            section(f"{project}: {heading}", lines + more)
