"""The parts of Nomad's answers that are used."""

import msgspec


class Shape(msgspec.Struct, frozen=True, rename="pascal"):
    pass


class Job(Shape, frozen=True):
    id: str = msgspec.field(name="ID")


class TaskEvent(Shape, frozen=True):
    type: str
    display_message: str = ""


class TaskState(Shape, frozen=True):
    events: list[TaskEvent] | None = None


class Allocation(Shape, frozen=True):
    """A job's place on a node."""

    id: str = msgspec.field(name="ID")
    node: str = msgspec.field(name="NodeID")
    node_name: str
    client_status: str
    create_index: int
    task_states: dict[str, TaskState] | None = None


class Shortage(Shape, frozen=True):
    nodes_exhausted: int = 0
    """Nodes that would do, but are full."""


class Evaluation(Shape, frozen=True):
    modify_index: int
    unplaced: dict[str, Shortage] | None = msgspec.field(name="FailedTGAllocs", default=None)


class Memory(Shape, frozen=True):
    mb: int = msgspec.field(name="MemoryMB", default=0)


class Resources(Shape, frozen=True):
    memory: Memory = Memory()


class Node(Shape, frozen=True):
    id: str = msgspec.field(name="ID")
    name: str
    status: str
    scheduling_eligibility: str
    meta: dict[str, str] | None = None
    """Only a node that is asked for by its id has this and its resources."""
    node_resources: Resources | None = None
    reserved_resources: Resources | None = None

    @property
    def memory_mb(self) -> int:
        """What it offers to jobs."""
        return (self.node_resources or Resources()).memory.mb - (self.reserved_resources or Resources()).memory.mb


class Token(Shape, frozen=True):
    accessor: str = msgspec.field(name="AccessorID")


class File(Shape, frozen=True):
    name: str
    size: int
    mod_time: str
