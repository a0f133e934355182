"""Each project's repository, base and check."""

from collections.abc import Iterator
from contextlib import closing

from factory.desk.doctor.diagnosis import Caveat, Diagnosis, Patient, diagnose
from factory.domain.errors import FactoryError
from factory.domain.project import Base
from factory.host.home import Home
from factory.runs.repository import GitRepository
from factory.store import Store


def examine(patient: Patient) -> Iterator[Diagnosis]:
    if not patient.config.projects:
        yield Diagnosis("projects", "warning", "There are none. Run `factory init` in a repository.")
    for name in patient.config.projects:
        yield diagnose(f"project {name}", _project, patient, name)


def _project(patient: Patient, name: str) -> str:
    settings = patient.config.projects[name]
    base = GitRepository(patient.home, patient.config, name).fetch()
    if not settings.check:
        raise FactoryError(
            f"It has no check, so nothing lands. Run `factory config set projects.{name}.check COMMAND`."
        )
    found = f"{base.name} is at {base.commit[:10]}; its check is `{settings.check}`"
    if red := _failure(patient.home, name, base, settings.check):
        raise Caveat(f"{found}, and there the {red}. `factory project try {name}` shows the output.")
    return found


def _failure(home: Home, name: str, base: Base, check: str) -> str | None:
    """From the log, since a check can take an hour. A task's proofs may rightly fail on the base."""
    if not home.database.exists():
        return None
    with closing(Store.open(home.database, read_only=True)) as store:
        runs = [run for run in store.checks_of(name, base.tree) if run.role == "check" and run.steps]
    steps = next((run.steps for run in reversed(runs) if run.order.recipe and run.order.recipe.check == check), ())
    return next((step.summary for step in steps if not step.passed and step.kind != "proof"), None)
