"""The reference of config.toml, made from the settings' own annotations and docstrings."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, get_args, get_origin

import msgspec

from factory.config import schema
from factory.config.spelling import Key, spell
from factory.domain.config import Config


def markdown() -> str:
    """A section for each kind of table, with a row for each key."""
    places: dict[type[msgspec.Struct], list[Key]] = {}
    for struct, key in _tables(Config, ()):
        places.setdefault(struct, []).append(key)
    return "\n".join(_section(struct, keys) for struct, keys in places.items())


def _tables(annotation: Any, key: Key) -> Iterator[tuple[type[msgspec.Struct], Key]]:
    if schema.is_struct(annotation):
        yield annotation, key
        for name, inner in schema.members(annotation).items():
            yield from _tables(inner, (*key, name))
    elif get_origin(annotation) is dict:
        names, inner = get_args(annotation)
        yield from _tables(inner, (*key, "|".join(get_args(names)) or schema.ANY_NAME))


def _section(struct: type[msgspec.Struct], keys: list[Key]) -> str:
    choices = {part: "ROLE" if "coder" in part.split("|") else "KIND" for key in keys for part in key if "|" in part}
    headers = [f"`[{'.'.join(choices.get(part, part) for part in key)}]`" for key in keys if key]
    lines = [f"## {', '.join(headers) or 'Top level'}", ""]
    for names, placeholder in choices.items():
        lines += [f"{placeholder} is one of {', '.join(f'`{name}`' for name in names.split('|'))}.", ""]
    lines += ["| Key | Type | Default | Meaning |", "|---|---|---|---|"]
    docstrings = _docstrings(struct)
    for field in msgspec.structs.fields(struct):
        meaning = docstrings.get(field.name, "")
        if meaning or not any(_tables(schema.bare(field.type), ())):
            cells = f"`{field.encode_name}`", schema.describe(field.type), _default(field), meaning
            lines.append("| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _default(field: msgspec.structs.FieldInfo) -> str:
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    return "none" if value in (None, "", (), {}) else "" if isinstance(value, msgspec.Struct) else f"`{spell(value)}`"


def _docstrings(struct: type) -> dict[str, str]:
    """Python drops the string under an attribute, so it is read from the source."""
    found = {}
    [definition] = ast.parse(inspect.getsource(struct)).body
    for statement, following in pairwise(ast.iter_child_nodes(definition)):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = text
    return found
