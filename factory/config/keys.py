"""Dotted keys, as the owner types them: `budget.day_usd`, or `projects."my.app".check`."""

import tomllib
from collections.abc import Iterator
from typing import Any

import msgspec

from factory.config import schema
from factory.config.explain import unknown_key
from factory.config.spelling import Key, dotted, nearest
from factory.domain.config import Config
from factory.domain.errors import BadInput


def split(key: str) -> Key:
    try:
        table = tomllib.loads(f"{key} = 0") if key.isprintable() and not {"#", "["} & set(key) else {}
    except (ValueError, RecursionError):
        table = {}
    path: list[str] = []
    while table:
        [(name, table)] = table.items()
        path.append(name)
    if not path:
        raise BadInput(f"{key!a} is not a key; keys look like max_agents or projects.shop.check")
    return tuple(path)


def annotation(path: Key) -> Any:
    """The type of the setting at that key."""
    current: Any = Config
    for depth, name in enumerate(path, 1):
        table, current = current, schema.member(current, name)
        if current is None:
            raise BadInput(unknown_key(path[:depth], table))
    return current


def lookup(config: Config, path: Key) -> Any:
    """The value in force at that key, as plain data with the defaults filled in. None if it has none."""
    annotation(path)
    value = plain(config)
    for depth, name in enumerate(path, 1):
        if not isinstance(value, dict):
            return None
        if name not in value and schema.ANY_NAME in schema.members(annotation(path[: depth - 1])):
            raise BadInput(f"{dotted(path[:depth])}: not defined; {nearest(name, value)}")
        value = value.get(name)
    return value


def every(table: dict[str, Any], path: Key = ()) -> Iterator[str]:
    """The key of each value in plain settings."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from every(value, (*path, name))
        else:
            yield dotted((*path, name))


def plain(value: object) -> Any:
    """Unlike `msgspec.to_builtins`, this keeps the keys that are at their defaults."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple) else value
