"""One request for a page, with its parameters checked."""

from collections.abc import Collection, Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from factory.domain import ids
from factory.domain.errors import BadInput
from factory.host.home import Home
from factory.reports.browse import Scope
from factory.store import Store

MAX_PARAMETER = 200


class NotFound(BadInput):
    """No page or record has this address."""


class Visit(NamedTuple):
    home: Home
    store: Store
    path: str
    query: Mapping[str, str]

    @property
    def scope(self) -> Scope:
        return Scope(self.text("project"), self.text("org"))

    def id(self, kind: ids.Kind) -> str:
        """The record that the path ends with."""
        id = ids.parse(self.path.rpartition("/")[2], kind)
        if not self.store.value(f"select 1 from {kind}s where number = ?", ids.number(id)):
            raise NotFound(f"there is no {id}")
        return id

    def text(self, name: str) -> str | None:
        value = self.query.get(name, "").strip()
        if len(value) > MAX_PARAMETER:
            raise BadInput(f"`{name}` is at most {MAX_PARAMETER} characters; shorten it")
        return value or None

    def choice(self, name: str, choices: Collection[str]) -> str | None:
        value = self.text(name)
        if value is not None and value not in choices:
            raise BadInput(f"`{name}` is one of {', '.join(choices)}")
        return value

    def number(self, name: str) -> int | None:
        value = self.text(name)
        if value is not None and not (value.isascii() and value.isdigit() and len(value) < 16):
            raise BadInput(f"`{name}` is a whole number of at most 15 digits")
        return None if value is None else int(value)

    def link(self, path: str, **query: object) -> str:
        """To another page, keeping the project and the org."""
        return _address(path, {name: self.query.get(name) for name in Scope._fields} | query)

    def here(self, **changes: object) -> str:
        """To this page with other parameters, from its newest row unless they say otherwise."""
        return _address(self.path, {**self.query, "before": None, **changes})

    @property
    def twin(self) -> str:
        return _address(twin_of(self.path), self.query)


def twin_of(path: str) -> str:
    return "/index.json" if path == "/" else f"{path}.json"


def _address(path: str, query: Mapping[str, object]) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path
