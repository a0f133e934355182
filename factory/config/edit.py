"""Changing config.toml as its owner would: comments and order stay, and a change that would not load is not made."""

import os
import tempfile
import tomllib
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomlkit
from msgspec import inspect
from tomlkit.exceptions import TOMLKitError

from factory.config import keys, loading
from factory.config.spelling import Key, dotted, nearest
from factory.domain.errors import BadInput, FactoryError
from factory.host.home import Home
from factory.host.locks import held

Table = MutableMapping[str, Any]

STARTER = """\
# Factory's settings. Every key has a working default, and `factory config show` prints them all.
# Edit this file, or use `factory config set KEY VALUE`. For example:
#
#   max_agents = 2
#
#   [budget]
#   day_usd = 20
#
#   [projects.shop]
#   repo = "~/code/shop"    # a path or a git URL
#   check = "make test"     # nothing lands unless this passes
"""


def create(home: Home) -> None:
    """Write the starter file, unless there is a file already."""
    with _locked(home):
        if not os.path.lexists(home.config):
            _write(home.config, STARTER)


def set_value(home: Home, key: str, value: object) -> None:
    """Set a dotted key. A string is read as typed on a command line: as text if the key takes text, else as TOML."""
    path = keys.split(key)
    annotation = keys.annotation(path)
    if isinstance(value, str):
        value = _typed(value, annotation)
    with _editing(home) as document:
        if len(path) > 2 and path[0] == "projects" and path[2] != "repo":
            _require_project(document, path[1])
        _table(document, path[:-1])[path[-1]] = value


def unset(home: Home, key: str) -> None:
    """Return a key to its default. It also removes a mistyped key that keeps the file from loading."""
    path = keys.split(key)
    with _editing(home) as document:
        table: object = document
        for name in path[:-1]:
            table = table.get(name) if isinstance(table, dict) else None
        if isinstance(table, dict) and path[-1] in table:
            del table[path[-1]]
        else:
            keys.lookup(loading.load(home), path)


def add_project(home: Home, name: str, repo: str | Path, **settings: object) -> None:
    """`settings` are keys of `ProjectConfig`; those that are None are left out."""
    with _editing(home) as document:
        if name in _table(document, ("projects",)):
            raise BadInput(f"there is already a project {dotted((name,))}; choose another name, or remove it first")
        given = {key: value for key, value in settings.items() if value is not None}
        _table(document, ("projects", name)).update(repo=str(repo), **given)


def remove_project(home: Home, name: str) -> None:
    with _editing(home) as document:
        _require_project(document, name)
        del _table(document, ("projects",))[name]


def replace(home: Home, before: str, after: str) -> None:
    """Replace the whole text, provided that it is still `before`."""
    with _locked(home):
        if loading.read(home.config) != before:
            raise BadInput(f"{home.config} changed in the meantime")
        loading.parse(after, home)
        _write(home.config, after)


def _require_project(document: Table, name: str) -> None:
    if name not in (projects := _table(document, ("projects",))):
        raise BadInput(f"no project {dotted((name,))}; {nearest(name, projects)}")


def _typed(text: str, annotation: Any) -> object:
    if not isinstance(inspect.type_info(annotation), inspect.StrType | inspect.LiteralType):
        with suppress(ValueError, RecursionError):
            return tomllib.loads(f"value = {text}")["value"]
    return text


def _table(document: Table, path: Key) -> Table:
    """The table at that path, made if need be."""
    table = document
    for depth, name in enumerate(path, 1):
        table = table.setdefault(name, {})
        if not isinstance(table, dict):
            raise BadInput(f"{dotted(path[:depth])}: expected a table; mend it with `factory config edit`")
    return table


@contextmanager
def _editing(home: Home) -> Iterator[Table]:
    """Yield the file as plain data, then write the difference into its text."""
    with _locked(home):
        text = loading.read(home.config) or STARTER
        wanted = loading.parse_toml(text, home.config)
        yield wanted
        _write(home.config, _rewritten(text, wanted, home))


def _rewritten(text: str, wanted: Table, home: Home) -> str:
    """Among dotted keys, tomlkit puts a new [header] where it captures the keys below, so the result is read back."""
    config = loading.parse(tomlkit.dumps(wanted), home)
    for inline in (False, True):
        with suppress(BadInput, TOMLKitError, ValueError):
            document = tomlkit.parse(text)
            _update(document, wanted, inline)
            if loading.parse(document.as_string(), home) == config:
                return document.as_string()
    raise BadInput(f"{home.config}: its layout does not allow this change; make it with `factory config edit`")


def _update(table: Table, wanted: Table, inline: bool) -> None:
    """Touch only what differs, so that everything else keeps its spelling and comments."""
    for name in set(table) - set(wanted):
        del table[name]
    for name, value in wanted.items():
        if isinstance(value, dict):
            if not isinstance(table.get(name), dict):
                table[name] = tomlkit.inline_table() if inline else tomlkit.table()
            _update(table[name], value, inline)
        elif table.get(name) != value:
            table[name] = value


@contextmanager
def _locked(home: Home) -> Iterator[None]:
    try:
        home.create()
        with held(home.lock("config"), wait=True):
            yield
    except UnicodeEncodeError:
        raise BadInput(f"{home.config}: the new value is not UTF-8 text") from None
    except OSError as error:
        raise FactoryError(f"cannot write {home.config}: {error.strerror}") from error


def _write(path: Path, text: str) -> None:
    target = path.resolve()  # A link into the owner's dotfiles stays a link.
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".config-") as folder:
        draft = Path(folder, target.name)
        draft.touch(0o600)
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
