"""What the factory needs from the place where a base branch lives."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from factory.domain.errors import FactoryError


class Tip(NamedTuple):
    """The base branch, and where it is."""

    name: str
    commit: str


class BaseMoved(FactoryError):
    """The swap was lost: the base is no longer where the candidate was built."""


class Obstructed(FactoryError):
    """The base cannot be moved now. The message says why, and what the owner can do."""


class Forge(Protocol):
    def fetch(self) -> Tip:
        """Bring the base into the factory's clone."""

    def obstacles(self, changes: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """Given the paths that each task changes, say why some of those tasks cannot land now."""

    def land(self, old: str, new: str) -> None:
        """Move the base from `old` to its descendant `new`, or raise BaseMoved or Obstructed."""

    def has_landed(self, commit: str) -> bool:
        """Whether the base contains `commit`: the answer to a landing whose outcome was never recorded."""
