"""The shape of config.toml, read from the annotations of `Config`."""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

import msgspec
from msgspec import inspect

from factory.config.spelling import Key, spell

ANY_NAME = "NAME"
"""Stands for a key that the owner chooses, such as a project's."""


def bare(annotation: Any) -> Any:
    """Without `| None`: TOML has no null, only keys that are left out."""
    if get_origin(annotation) in (Union, UnionType):
        options = [option for option in get_args(annotation) if option is not NoneType]
        if len(options) == 1:
            return options[0]
    return annotation


def is_struct(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, msgspec.Struct)


def members(annotation: Any) -> dict[str, Any]:
    """The keys of a table, with their annotations. Empty for anything else."""
    if is_struct(annotation):
        return {field.encode_name: bare(field.type) for field in msgspec.structs.fields(annotation)}
    if get_origin(annotation) is dict:
        names, value = get_args(annotation)
        return dict.fromkeys(get_args(names) or [ANY_NAME], bare(value))
    return {}


def member(annotation: Any, name: str) -> Any | None:
    known = members(annotation)
    return Any if annotation is Any else known.get(name, known.get(ANY_NAME))


def all_keys(annotation: Any, table: Key = ()) -> Iterator[Key]:
    for name, inner in members(annotation).items():
        yield (*table, name)
        yield from all_keys(inner, (*table, name))


def describe(annotation: Any) -> str:
    """What a key takes, in the owner's words."""
    return _describe(inspect.type_info(annotation))


def _describe(kind: inspect.Type) -> str:
    match kind:
        case inspect.LiteralType():
            return " or ".join(map(spell, kind.values))
        case inspect.IntType() | inspect.FloatType():
            bounds = {"from": kind.ge, "above": kind.gt, "to": kind.le, "below": kind.lt}
            noun = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
            return " ".join([noun, *(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None)])
        case inspect.StrType():
            return f"a string that matches {kind.pattern}" if kind.pattern else "a string"
        case inspect.BoolType():
            return "true or false"
        case inspect.CollectionType():
            return f"a list, each item {_describe(kind.item_type)}"
        case inspect.UnionType():
            return " or ".join(_describe(option) for option in kind.types if not isinstance(option, inspect.NoneType))
        case inspect.DictType() | inspect.StructType():
            return "a table"
    return "any value"
