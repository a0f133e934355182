"""The ways in which a command stops early. Each message names the cause and the fix."""

from collections.abc import Sequence


class FactoryError(Exception):
    """Something is broken: the machine, a repository, a service."""

    exit_code = 1


class BadInput(FactoryError):
    """An id, path, option or setting is wrong."""

    exit_code = 2


class NotPermitted(FactoryError):
    """The caller may not do this."""

    exit_code = 3


class Refused(FactoryError):
    """The gate says no, or something waits for the owner."""

    exit_code = 4


class IntegrityError(FactoryError):
    """The log, its views and git history do not agree."""

    exit_code = 5


class Conflict(FactoryError):
    """Two commits do not merge."""

    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__(f"The changes conflict in {', '.join(paths[:20]) or 'a renamed folder'}.")
        self.paths = tuple(paths) or ("a renamed folder",)
