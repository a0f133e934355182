"""Proving that the log, its views and each base branch tell one story.

Nothing is taken on trust: the events are replayed into a scratch database, the gate is asked again at each landing,
and git is made to show the commits that the replay predicts. Memory does not grow with the log.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterable
from contextlib import closing

from factory.domain.errors import FactoryError, IntegrityError
from factory.reports.audit import database
from factory.reports.audit.history import Walk
from factory.reports.audit.replay import Replay
from factory.reports.audit.report import Audit, Branch, History
from factory.store import Store
from factory.store.format import Damaged, is_damage

__all__ = ["Audit", "Branch", "History", "audit"]


def audit(
    store: Store,
    projects: Iterable[str],
    fetch: Callable[[str], Branch],
    excused: Collection[str] = (),
    progress: Callable[[int], None] = lambda events: None,
) -> Audit:
    """Stops at the first break, and writes nothing. `progress` is told how many more events have been verified.

    The factory may be at work. A landing is logged before it happens and again after, so reading the log on both
    sides of the fetch tells what a base may hold and what it must.
    """
    found, branches = Audit(), {}
    before_fetch = store.head().seq
    for project in projects:
        try:
            branches[project] = fetch(project)
        except (FactoryError, OSError) as error:
            found.unread[project] = str(error)
    with closing(database.scratch()) as scratch:
        replay = Replay(Store(scratch))
        try:
            _verify_log(store, replay, progress)
            for project, branch in branches.items():
                walk = Walk(replay.ledger, project, branch, excused)
                found.projects[project] = walk.history
                walk.verify(before_fetch)
        except IntegrityError as error:
            found.problem = str(error)
        found.events, found.head = replay.head
    return found


def _verify_log(store: Store, replay: Replay, progress: Callable[[int], None]) -> None:
    try:
        with store.reading():
            replay.run(store.rows(), progress)
            database.verify_file(store.connection, replay.store.connection)
            database.compare_views(store.connection, replay.store.connection)
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise  # A full disk, say, is no evidence against the log.
        raise Damaged(error) from error
