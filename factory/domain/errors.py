"""The ways in which a command stops early. Each message names the cause and the fix."""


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
