"""What the log says that git must show. It is kept in the scratch database, since it grows with the log."""

import sqlite3
from collections.abc import Iterable, Iterator

import msgspec

from factory.domain.record import Record


class Merge(Record, frozen=True):
    """A commit that the gate made, as the log predicts it."""

    commit: str
    task: str
    base: str
    parents: tuple[str, ...]
    tree: str | None
    """Known for the last commit of a landing: the tree that was checked."""
    trailers: dict[str, str]
    by_forge: bool = False
    """The forge makes the commit, so its name is known only once it has landed."""


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._sql("create table merges (id text primary key, project, record, ended, landed, seen default 0)")
        self._sql("create index merges_by_project on merges (project, ended)")
        self._sql("create table unlogged (id text primary key)")
        self.first_seen: dict[str, str] = {}
        """Where each project's base stood when this log first saw it."""

    def decided(self, project: str, merge: Merge) -> None:
        record = msgspec.json.encode(merge)
        self._sql("replace into merges (id, project, record) values (?, ?, ?)", (merge.commit, project, record))

    def under_way(self, project: str) -> Merge | None:
        """What the forge has been asked to merge, and may have."""
        row = self._sql("select record from merges where project = ? and ended is null", (project,)).fetchone()
        merge = msgspec.json.decode(row[0], type=Merge) if row else None
        return merge if merge and merge.by_forge else None

    def made(self, project: str, commit: str) -> None:
        if not (merge := self.under_way(project)):
            raise ValueError("the forge was not asked to merge anything")
        self._sql("delete from merges where id = ?", (merge.commit,))
        self.decided(project, msgspec.structs.replace(merge, commit=commit))

    def ended(self, project: str, seq: int, landed: bool) -> None:
        self._sql("update merges set ended = ?, landed = ? where project = ? and ended is null", (seq, landed, project))

    def landed(self, commit: str) -> bool | None:
        """None unless the commit's landing was decided and has ended."""
        (landed,) = self._sql("select max(landed) from merges where id = ?", (commit,)).fetchone()
        return None if landed is None else bool(landed)

    def tick_off(self, commit: str) -> Merge | None:
        rows = self._sql("update merges set seen = 1 where id = ? returning record", (commit,)).fetchall()
        return msgspec.json.decode(rows[0][0], type=Merge) if rows else None

    def unseen(self, project: str, upto: int) -> Iterator[Merge]:
        """What had landed by that event, and has not been ticked off."""
        query = "select record from merges where project = ? and ended <= ? and landed and not seen order by ended"
        return (msgspec.json.decode(record, type=Merge) for (record,) in self._sql(query, (project, upto)))

    def restored(self, commits: Iterable[str]) -> None:
        for commit in commits:
            self._sql("replace into unlogged values (?)", (commit,))

    def is_unlogged(self, commit: str) -> bool:
        """Whether a restore found it on a base, and not in the backup."""
        return bool(self._sql("select 1 from unlogged where id = ?", (commit,)).fetchone())
