"""Writing the export to a folder or a branch. Each says how far it has got, so only what has changed is written."""

import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from factory.domain.config import Export
from factory.domain.errors import BadInput, FactoryError
from factory.domain.facts import Exported
from factory.git.clone import Clone
from factory.git.process import GitError
from factory.host.author import EMAIL, NAME
from factory.host.home import Home
from factory.host.locks import held
from factory.reports import export as report
from factory.runs.local import LocalWorld
from factory.runs.notifier import known_secrets
from factory.runs.supervisor.output import clean
from factory.store import Store

BRANCH = "state"
MARK = ".factory-export"
"""Holds the head of the log as exported. A folder or branch without it is someone else's."""
_REF = f"refs/heads/{BRANCH}"

Changes = Callable[[str], Iterator[tuple[str, str]]]
"""From a destination's mark to the files that bring it up to date."""


def repository(home: Home) -> Path:
    """No project's name starts with a dot."""
    return home.clone(f".{BRANCH}")


def export(store: Store, world: LocalWorld, settings: Export) -> Exported:
    """Credentials are blanked in every file, so whatever is written may be pushed."""
    with held(world.home.lock("export"), wait=True), store.reading():
        head = store.head()
        changes = partial(_changes, store, partial(clean, known=known_secrets(world.config)))
        if settings.folder:
            _to_folder(Path(settings.folder), changes)
        if settings.branch or settings.push:
            try:
                _to_branch(Clone(repository(world.home)), settings.push, changes)
            except GitError as error:
                fix = "check the URL and your credentials" if settings.push else "check the free space"
                raise FactoryError(f"cannot export to the branch {BRANCH}; {fix}. {error}") from None
    return Exported(head.seq, report.digest(settings))


def _changes(store: Store, cleaned: report.Clean, mark: str) -> Iterator[tuple[str, str]]:
    """The mark comes last, so an export that is cut short is done again."""
    found = re.fullmatch(r"(\d{1,18}) (\w+)\n", mark)
    continues = found and store.value("select hash from events where seq = ?", int(found[1])) == found[2]
    yield from report.files(store, int(found[1]) if found and continues else 0, cleaned)
    yield MARK, f"{store.head()}\n"


def _to_folder(folder: Path, changes: Changes) -> None:
    if not (mark := folder / MARK).exists():
        if folder.exists() and (not folder.is_dir() or any(each.name != ".git" for each in folder.iterdir())):
            raise BadInput(f"{folder} is neither empty nor an earlier export; name a new folder")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        mark.touch()
    for name, text in changes(mark.read_text(errors="replace")):
        (path := folder / name).parent.mkdir(exist_ok=True)
        (draft := folder / f"{MARK}.draft").write_text(text, encoding="utf-8")
        draft.replace(path)


def _to_branch(clone: Clone, url: str | None, changes: Changes) -> None:
    """A pushed branch grows from where the remote has it, so it is never forced."""
    parent = _remote_tip(clone, url) if url else clone.refs(_REF).get(_REF)
    mark = clone.read(parent, MARK) if parent else ""
    if mark is None:
        raise BadInput(f"that repository's branch `{BRANCH}` is not an export; push to another repository")
    with tempfile.TemporaryFile(dir=clone.path) as stream:  # In git-fast-import's format.
        stream.write(f"commit {_REF}\ncommitter {NAME} <{EMAIL}> now\n".encode() + _data("Export the log"))
        stream.write(f"from {parent}\n".encode() if parent else b"")
        for name, text in changes(mark):
            stream.write(f"M 644 inline {name}\n".encode() + _data(text))
        stream.seek(0)
        (clone.path / f"{_REF}.lock").unlink(missing_ok=True)  # Left by a kill: this process has the export's lock.
        clone.git("fast-import", "--quiet", "--force", "--date-format=now", stdin=stream)
    clone.git("-c", "gc.auto=2000", "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
    if url:
        clone.as_owner()("push", "--quiet", "--no-verify", "--no-signed", "--no-follow-tags", "--", url, _REF)


def _remote_tip(clone: Clone, url: str) -> str | None:
    try:
        return clone.fetch_branch(url, BRANCH)
    except BadInput:
        return None


def _data(text: str) -> bytes:
    return b"data %d\n%b\n" % (len(encoded := text.encode()), encoded)
