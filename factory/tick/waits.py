"""Keeping the plan's reasons for waiting where readers can find them, and telling the owner of each new one."""

from collections.abc import Sequence

from factory.domain import facts
from factory.domain.plan.steps import Wait
from factory.domain.spans import DAY
from factory.domain.work import About
from factory.store import Store

QUIET = DAY
"""Seconds for which the same cause is not noticed again."""


def save(store: Store, waits: Sequence[Wait]) -> None:
    """A subject has one wait, the most pressing. An unchanged plan writes nothing."""
    chosen = {wait.subject: wait for wait in sorted(waits, key=lambda wait: (wait.owner, wait.news))}
    saved = {row["subject"]: Wait(**row) for row in store.query("select * from waits")}
    if chosen == saved:
        return
    with store.transaction():
        store.connection.executemany("delete from waits where subject = ?", [(gone,) for gone in saved.keys() - chosen])
        changed = [wait for subject, wait in chosen.items() if wait != saved.get(subject)]
        store.connection.executemany("replace into waits values (?, ?, ?, ?, ?, ?)", changed)
        known = {(wait.reason, wait.command) for wait in saved.values() if wait.owner or wait.news}
        pressing = [wait for wait in changed if wait.owner or wait.news]
        _notice(store, [wait for wait in pressing if (wait.reason, wait.command) not in known])


def _notice(store: Store, waits: Sequence[Wait]) -> None:
    """Twenty tasks that wait for one login are one cause."""
    if not waits:
        return
    recent = store.rows("kind = 'noticed' and at > ?", store.clock() - QUIET)
    told = {(fact.text, fact.command): row.seq for row in recent if isinstance(fact := row.event.fact, facts.Noticed)}
    for wait in waits:
        if (cause := (wait.reason, wait.command)) not in told or _was_settled(store, wait, told[cause]):
            store.append(About(), facts.Noticed(wait.subject, *cause))
            told[cause] = store.head().seq


def _was_settled(store: Store, wait: Wait, since: int) -> bool:
    """If the owner dealt with it after that event, then its return is news."""
    if wait.command.startswith("factory resume"):
        return bool(store.value("select 1 from events where kind = 'resumed' and seq > ?", since))
    own = "select 1 from events where kind in ('committed', 'released', 'retried') and coalesce(task, goal) = ?"
    return wait.subject in wait.command and bool(store.value(f"{own} and seq > ?", wait.subject, since))
