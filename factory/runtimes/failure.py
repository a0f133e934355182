"""How a runtime says that its agent cannot go on."""

from typing import Literal

from factory.domain.errors import FactoryError

Cause = Literal["limit", "login", "outage", "fault", "overspent"]
"""An outage would meet any task, so it blames none. What would repeat for this one task is a fault."""


class RuntimeFailure(FactoryError):
    """The cause lies outside the agent's work. The message gives the fix."""

    def __init__(self, ending: Cause, message: str, retry_at: float | None = None) -> None:
        super().__init__(message)
        self.ending = ending
        self.retry_at = retry_at


def overspent() -> RuntimeFailure:
    message = "The run has spent its allowance. Raise `[budget]` in config.toml, or make the task smaller."
    return RuntimeFailure("overspent", message)


def broken_guard(error: Exception) -> RuntimeFailure:
    return RuntimeFailure("fault", f"The guard failed ({error!r}), so the agent was stopped. Reinstall the factory.")
