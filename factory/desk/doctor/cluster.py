"""Nomad, and each of its workers: a small job asks the worker for its version and tries its sandbox and runtimes."""

import ipaddress
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import urlsplit

import msgspec

from factory.desk.doctor.diagnosis import Caveat, Diagnosis, Patient, diagnose
from factory.desk.service import environment
from factory.domain.config import Config
from factory.domain.errors import FactoryError
from factory.domain.text import counted
from factory.host.nomad.api import Nomad
from factory.host.nomad.shapes import Node, Token
from factory.runs.cluster import placement, protocol
from factory.runs.cluster.line import Line
from factory.runs.jobs import Report
from factory.runs.supervisor.ending import Halt, Stop

MEMORY_MB = 128
PATIENCE = 20


def examine(patient: Patient) -> Iterator[Diagnosis]:
    if patient.config.launcher != "nomad":
        return
    workers: list[Node] = []
    yield diagnose("nomad", _cluster, patient.config, workers)
    with ThreadPoolExecutor() as pool:
        yield from pool.map(lambda node: diagnose(f"worker {node.name}", _worker, patient.config, node), workers)


def _cluster(config: Config, workers: list[Node]) -> str:
    """Adds the workers that it finds to the list."""
    with closing(Nomad(config.nomad_address)) as nomad:
        nodes = [nomad.get(f"node/{node.id}", Node) for node in nomad.get("nodes", list[Node])]
        token = nomad.get("acl/token/self", Token)
    workers += sorted((node for node in nodes if placement.MARK in (node.meta or {})), key=lambda node: node.name)
    if not (ready := sum(map(_takes_work, workers))):
        raise FactoryError(placement.NO_WORKER)
    if token.accessor == "acls-disabled":
        raise Caveat("Its ACLs are off, so whoever reaches it can forge a check or a verdict. Turn them on.")
    if not _is_private(nomad.address):
        raise Caveat(f"{nomad.address} has no TLS, so the token and your code cross the network in the clear. Add it.")
    return f"{nomad.address} has {counted(ready, 'worker')} ready"


def _is_private(address: str) -> bool:
    url = urlsplit(address)
    with suppress(ValueError):
        return (
            url.scheme == "https" or url.hostname == "localhost" or ipaddress.ip_address(url.hostname or "").is_loopback
        )
    return False


def _takes_work(node: Node) -> bool:
    return (node.status, node.scheduling_eligibility) == ("ready", "eligible")


def _worker(config: Config, node: Node) -> str:
    if not _takes_work(node):
        raise Caveat(f"It is {node.status} and {node.scheduling_eligibility}. See `nomad node status {node.id[:8]}`.")
    if not (slots := node.memory_mb // config.limits.run_memory_mb):
        raise FactoryError(f"It has {node.memory_mb:,} MB, which is less than limits.run_memory_mb. Lower that.")
    try:
        report = _inspect(config, node)
    except placement.Crowded:
        raise Caveat("It is too busy to be examined. Try again later.") from None
    except Halt as halt:
        raise FactoryError(f"{halt} Check `meta.{placement.MARK}` in its configuration.") from None
    if report.ending != "done":
        raise FactoryError(report.detail)
    return f"Factory {protocol.release()}, with room for {counted(slots, 'run')}"


def _inspect(config: Config, node: Node) -> Report:
    runtimes = tuple(map(config.runtime_named, environment.runtimes_in_use(config)))
    request, stop = placement.Request(f"factory-doctor-{uuid.uuid4()}", (), MEMORY_MB, PATIENCE, only=node.id), Stop()
    with closing(Nomad(config.nomad_address)) as nomad, placement.placed(nomad, request, stop) as allocation:
        line = Line(nomad, request.id, allocation, stop)
        line.greeting()
        line.put(protocol.INSPECTION, msgspec.json.encode(protocol.Inspection(runtimes, config.sandbox == "on")))
        while protocol.REPORT not in line.look():
            line.pause()
        return line.record(protocol.REPORT, Report)
