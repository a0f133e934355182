"""Having Nomad start `factory-worker`: a batch job that is placed once, and never restarted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep
from typing import Any, NamedTuple

from factory.domain.errors import FactoryError
from factory.domain.plan.upkeep import GRACE
from factory.host.nomad.api import Nomad, Unanswered
from factory.host.nomad.shapes import Allocation, Evaluation, Shortage
from factory.runs.cluster.protocol import LEASE
from factory.runs.supervisor.ending import Stop

MARK = "factory"
"""The key of a client's `meta` that makes it a worker. Its value is the path of `factory-worker` there."""
TASK = "run"
NO_WORKER = f"Nomad has no ready client with raw_exec and `meta.{MARK}`. docs/scaling.md shows how to add one."

_NODE = "${node.unique.id}"
_QUICK, _SLOW = 0.1, 0.5


class Request(NamedTuple):
    id: str
    arguments: tuple[str, ...]
    memory_mb: int
    patience: float
    """Seconds to wait for a worker that has room."""
    only: str | None = None
    rather: str | None = None
    avoid: tuple[str, ...] = ()
    """Nodes that are used only if there is no other."""


class Crowded(FactoryError):
    """Every worker that would do is full."""


@contextmanager
def placed(
    nomad: Nomad, request: Request, stop: Stop, tell: Callable[[str], None] = lambda _: None
) -> Iterator[Allocation]:
    """The job's allocation, once that has started or failed to. `tell` hears why it waits. Leaving cancels the job."""
    try:
        yield _place(nomad, request, stop, tell)
    finally:
        cancel(nomad, request.id)


def cancel(nomad: Nomad, job: str) -> None:
    """If Nomad does not hear this, the worker's lease ends the job, and a later run cancels it."""
    with suppress(Unanswered):
        nomad.delete(f"job/{job}", purge="true")


def first_allocation(nomad: Nomad, job: str) -> Allocation | None:
    """Nomad replaces one that is lost. The replacement is sent nothing, and goes with the job."""
    allocations = nomad.get(f"job/{job}/allocations", list[Allocation])
    return min(allocations, key=lambda each: each.create_index, default=None)


def _place(nomad: Nomad, request: Request, stop: Stop, tell: Callable[[str], None]) -> Allocation:
    started = hopeful = monotonic()
    submitted = None
    while True:
        stop.check()
        obstacle: FactoryError | None = None
        try:
            if submitted != request:
                nomad.post("jobs", {"Job": _job(request)})
                submitted = request
            allocation = first_allocation(nomad, request.id)
            if allocation and allocation.client_status != "pending":
                return allocation
            shortage = None if allocation else _shortage(nomad, request.id)
        except Unanswered as error:
            obstacle = error
        else:
            if shortage and shortage.nodes_exhausted:
                hopeful = monotonic()
                obstacle = Crowded(f"No worker has {request.memory_mb} MB free (limits.run_memory_mb).")
            elif shortage and request.avoid:
                request = request._replace(avoid=())
            elif shortage:
                obstacle = FactoryError(NO_WORKER)
        if monotonic() > hopeful + LEASE or (obstacle and monotonic() > started + request.patience):
            raise obstacle or FactoryError("Nomad did not start the job. `nomad node status` shows its workers.")
        tell(f"waiting for a worker. {obstacle or ''}".strip())
        sleep(_QUICK if monotonic() - started < 3 else _SLOW)


def _shortage(nomad: Nomad, job: str) -> Shortage | None:
    evaluations = [each for each in nomad.get(f"job/{job}/evaluations", list[Evaluation]) if each.unplaced]
    latest = max(evaluations, key=lambda each: each.modify_index, default=None)
    return latest.unplaced[TASK] if latest and latest.unplaced else None


def _job(request: Request) -> dict[str, Any]:
    program = f"${{meta.{MARK}}}"
    constraints = [{"LTarget": program, "Operand": "is_set"}, *(_node("!=", node) for node in request.avoid)]
    constraints += [_node("=", request.only)] if request.only else []
    # Alone, a liking for one node can lose to bin packing. Together with a dislike of the others it cannot.
    likings = (("=", 100), ("!=", -100))
    task = {
        "Name": TASK,
        "Driver": "raw_exec",
        "Config": {"command": program, "args": request.arguments},
        "Resources": {"MemoryMB": request.memory_mb},
        "KillTimeout": GRACE * 10**9,
    }
    group = {
        "Name": TASK,
        "Tasks": [task],
        "RestartPolicy": {"Attempts": 0, "Mode": "fail"},
        "ReschedulePolicy": {"Attempts": 0, "Unlimited": False},
    }
    return {
        "ID": request.id,
        "Type": "batch",
        "Constraints": constraints,
        "Affinities": [{**_node(sign, request.rather), "Weight": weight} for sign, weight in likings if request.rather],
        "TaskGroups": [group],
    }


def _node(operand: str, node: str) -> dict[str, str]:
    return {"LTarget": _NODE, "Operand": operand, "RTarget": node}
