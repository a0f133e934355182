"""What an examination is given, and what it gives back."""

import sqlite3
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple

from factory.domain.config import Config
from factory.domain.errors import FactoryError
from factory.domain.record import Record
from factory.host.home import Home

StandIn = Callable[[str, dict[str, Any]], AbstractContextManager[str]]
"""Serves, on the loopback URL that it yields, a model that asks for this shell command and then gives this result."""


class Patient(NamedTuple):
    home: Home
    config: Config
    stand_in: StandIn
    probe: bool = False
    """Whether money may be spent."""


class Diagnosis(Record, frozen=True):
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    """What was found. Unless that is fine, the fix too."""


class Caveat(Exception):
    """Work can go on, but the owner should know."""


def diagnose(name: str, look: Callable[..., str], *arguments: object) -> Diagnosis:
    """`look` says what it found, or raises a `Caveat` or a `FactoryError` that gives the fix."""
    try:
        return Diagnosis(name, "ok", look(*arguments))
    except Caveat as caveat:
        return Diagnosis(name, "warning", str(caveat))
    except FactoryError as error:
        return Diagnosis(name, "failed", str(error))
    except (OSError, sqlite3.Error) as error:
        return Diagnosis(name, "failed", f"{error}. Check its permissions and the free space.")
