"""Whether this machine can do the factory's work. To examine something more, add a function to `EXAMINATIONS`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext

from factory import config as settings
from factory.desk.doctor import agents, cluster, github, machine, notices, projects, service
from factory.desk.doctor.diagnosis import Diagnosis, Patient, StandIn, diagnose
from factory.desk.service import environment
from factory.domain.config import Config
from factory.domain.errors import BadInput
from factory.host.home import Home

__all__ = ["Diagnosis", "examine"]

EXAMINATIONS: tuple[Callable[[Patient], Iterable[Diagnosis]], ...] = (
    machine.examine,
    service.examine,
    agents.examine,
    cluster.examine,
    projects.examine,
    github.examine,
    notices.examine,
)


def examine(home: Home, stand_in: StandIn, probe: bool) -> Iterator[Diagnosis]:
    """A factory that is up is examined with the variables that its runs get, which need not be this shell's."""
    try:
        config = settings.load(home)
    except BadInput as mistake:
        yield Diagnosis("config", "failed", f"{mistake}. Mend it with `factory config edit`.")
        yield from machine.examine(Patient(home, Config(), stand_in))
        return
    yield diagnose("config", lambda: str(home.config) if home.config.exists() else "the defaults")
    saved = environment.saved(home) if home.is_up else None
    with environment.as_in_units(saved) if saved else nullcontext():
        for examination in EXAMINATIONS:
            yield from examination(Patient(home, config, stand_in, probe))
