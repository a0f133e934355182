"""Each runtime in use: its program and login, its guard, and on request its provider."""

import os
from collections.abc import Iterator
from contextlib import closing

from msgspec.structs import replace

from factory import runtimes
from factory.desk.doctor import trial
from factory.desk.doctor.diagnosis import Caveat, Diagnosis, Patient, diagnose
from factory.desk.service import environment
from factory.domain.errors import FactoryError
from factory.reports import units
from factory.runtimes import installation, keys, requirements
from factory.runtimes.claude import account
from factory.store import Store

CANARY = "the-guard-let-this-through"


def examine(patient: Patient) -> Iterator[Diagnosis]:
    if patient.config.launcher == "nomad":
        return  # They are on the workers.
    for name in environment.runtimes_in_use(patient.config):
        yield (ready := diagnose(f"runtime {name}", _ready, patient, name))
        if patient.config.runtime_named(name).kind != "command":
            yield diagnose(f"guard {name}", _guard, patient, name)
        if patient.probe and ready.state != "failed":
            yield diagnose(f"probe {name}", _probe, patient, name)


def _ready(patient: Patient, name: str) -> str:
    config = patient.config.runtime_named(name)
    try:
        runtimes.check_ready(config)
    except FactoryError as error:
        raise FactoryError(f"{error} Then run `factory up` again." if patient.home.is_up else str(error)) from error
    if missing := [variable for variable in config.env if variable not in os.environ]:
        raise Caveat(f"Its `env` names {', '.join(missing)}, which runs would not get. Set that.")
    if patient.home.database.exists():
        with closing(Store.open(patient.home.database, read_only=True)) as store:
            state = store.controls().runtimes.get(name)
        if state and state.reason and state.until is None:
            raise Caveat(f"It is paused: {state.reason} Then run `factory resume {name}`.")
    payer = keys.variable(config)
    if config.kind == "claude":
        found = account.find(config)
        payer = found.variable if isinstance(found, account.Key) else f"the login in {found.store.parent}"
    command = requirements.command(config)
    return f"{installation.locate(command) or command[0]}{f', with {payer}' if payer else ''}"


def _guard(patient: Patient, name: str) -> str:
    """The real CLI is told by a scripted model to write in a checkout that only the guard protects."""
    config = patient.config.runtime_named(name)
    if config.kind == "cursor" or (config.kind == "acp" and not requirements.is_opencode(config)):
        raise Caveat("This agent cannot be given a scripted model, so its guard is verified only in each real run.")
    secrets = environment.credentials(os.environ)
    keyless = {key: value for key, value in os.environ.items() if key not in secrets} | {"ANTHROPIC_API_KEY": "dummy"}
    with patient.stand_in(f"touch {CANARY}", trial.ANSWER) as url, environment.as_in_units(keyless):
        scripted = replace(config, base_url=url if config.kind == "claude" else f"{url}/v1", key_env=None)
        seen = trial.hold(patient.config, scripted, tools=("Bash",))
    if CANARY in seen.files or not any(CANARY in str(call.input) for call in seen.denied):
        raise FactoryError(
            f"The guard did not stop a forbidden command. Use no wrapper or option in runtimes.{name}.command that "
            "turns hooks off, and a version of the CLI that docs/runtimes.md names."
        )
    return "it denied a forbidden command in the real CLI, with a scripted model"


def _probe(patient: Patient, name: str) -> str:
    seen = trial.hold(patient.config, patient.config.runtime_named(name), tools=())
    return f"it answered, for {units.cost(seen.usage.tokens, seen.usage.usd)}"
