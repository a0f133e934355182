"""What each role may do, read from the data in roles/."""

import tomllib
from functools import cache
from typing import Literal

import msgspec

from factory.assets import ASSETS
from factory.domain.errors import BadInput
from factory.domain.record import Record


class Role(Record, frozen=True, forbid_unknown_fields=True):
    """`access` is "read" (changes nothing), "scratch" (its changes are thrown away) or "commit" (they are the work)."""

    name: str
    tier: Literal["light", "standard", "strong"]
    access: Literal["read", "scratch", "commit"]
    tools: tuple[str, ...]


class CommandSet(Record, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """roles/permissions.toml explains the fields."""

    commands: tuple[str, ...]
    unless: tuple[str, ...] = ()
    valued: str = ""


class Ban(CommandSet, frozen=True, kw_only=True):
    """Commands that no role runs."""

    reason: str
    project_may_own: bool = False


class Setting(Record, frozen=True, forbid_unknown_fields=True):
    """Git configuration keys and environment variables that no role sets."""

    reason: str
    keys: tuple[str, ...]
    variables: tuple[str, ...]


class Permissions(Record, frozen=True, forbid_unknown_fields=True):
    """What holds for every role."""

    writable: dict[str, tuple[str, ...]]
    bans: dict[str, Ban]
    settings: dict[str, Setting]
    edits: CommandSet
    """Commands that change a folder without naming its files."""


def role_names() -> list[str]:
    return sorted(file.parent.name for file in (ASSETS / "roles").glob("*/role.toml"))


@cache
def load_role(name: str) -> Role:
    if name not in role_names():
        raise BadInput(f"There is no role {name!r}. Use one of: {', '.join(role_names())}.")
    data = tomllib.loads((ASSETS / "roles" / name / "role.toml").read_text(encoding="utf-8"))
    return msgspec.convert({**data, "name": name}, Role)


@cache
def permissions() -> Permissions:
    return msgspec.toml.decode((ASSETS / "roles" / "permissions.toml").read_bytes(), type=Permissions)
