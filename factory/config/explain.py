"""One line for each way in which config.toml can be mistyped: where, what is wrong, and what would be right."""

import re
import shlex
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, get_origin

import msgspec

from factory.config import schema
from factory.config.spelling import Key, dotted, nearest, spell
from factory.domain.config import Config


def syntax_mistake(text: str, error: ValueError) -> str:
    """The parser's complaint, and the character behind it if that is one which looks right on the screen."""
    message = f"not valid TOML: {error}"
    lines = text.split("\n")
    place = re.search(r"line (\d+), column (\d+)", str(error))
    line, column = (lines[int(place[1]) - 1], int(place[2]) - 1) if place else (lines[-1], 0)
    if "\0" in text:
        return "not UTF-8 text (it has NUL bytes, as UTF-16 does); save it as UTF-8"
    if re.search("[\u2018-\u201f\u00ab\u00bb]", line):
        return f'{message}; that line has curly quotes, where TOML needs straight ones (")'
    if not (found := line[column : column + 1]).isascii():
        return f"{message}; replace the {unicodedata.name(found, 'character').lower()} (U+{ord(found):04X}) there"
    if str(error).startswith("Invalid value"):
        return f'{message}; text goes in quotes, as in check = "make test"'
    return message


def shape_mistakes(value: object, annotation: Any = Config, key: Key = ()) -> Iterator[str]:
    """msgspec decides what is valid, but its messages leave out the names of tables and offer no fix."""
    if isinstance(value, dict) and schema.members(annotation):
        for name, item in value.items():
            if (inner := schema.member(annotation, name)) is None:
                yield unknown_key((*key, name), annotation)
            else:
                yield from shape_mistakes(item, inner, (*key, name))
        for field in msgspec.structs.fields(annotation) if schema.is_struct(annotation) else ():
            if field.required and field.encode_name not in value:
                yield f"{dotted((*key, field.encode_name))}: is missing; expected {schema.describe(field.type)}"
        return
    try:
        msgspec.convert(value, annotation)
    except msgspec.ValidationError:
        yield f"{dotted(key)}: expected {schema.describe(annotation)}, {_instead(value, annotation, key)}"


def unknown_key(key: Key, table: Any) -> str:
    """A key that is right elsewhere has usually been typed under the wrong [header]."""
    name, known = key[-1], schema.members(table)
    homes = [other[:-1] for other in schema.all_keys(Config) if other[-1] == name]
    hint = nearest(name, known) if known else f"{dotted(key[:-1])} is not a table"
    if homes and known and not hint.startswith(f"did you mean {name}"):
        home = min(homes, key=len)
        hint = f"it belongs under [{dotted(home)}]" if home else "it belongs at the top, above the first [table]"
    return f"{dotted(key)}: unknown key; {hint}"


def _instead(value: object, annotation: Any, key: Key) -> str:
    if isinstance(value, str) and get_origin(annotation) is tuple and key[-1] == "command":
        with suppress(ValueError):
            return f"not one string; write {spell(shlex.split(value))}"
    shown = "a table" if isinstance(value, dict) else str(value) if isinstance(value, float) else spell(value)
    return f"not {shown[:60]}{'...' * (len(shown) > 60)}"
