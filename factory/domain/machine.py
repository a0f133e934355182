"""What the machine has left."""

from factory.domain.record import Record


class Machine(Record, frozen=True):
    free_memory: int
    """Bytes that new processes can take without swapping or meeting a cgroup's limit."""
    load: float
    """Demand for the processor, per core: at 1, every core is busy."""
    free_disk: int
    """Bytes."""
