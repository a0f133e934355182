"""The identity of an operating-system process."""

from factory.domain.record import Record


class Process(Record, frozen=True):
    """One process for all time: a pid alone is handed out again, after a crash or a reboot."""

    pid: int
    started: float
    """Seconds from boot to its start, which no change of the wall clock moves."""
    boot: str = ""
    """The kernel's id for that boot."""
