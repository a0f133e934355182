"""Saying at once, and not after a run has failed, that nothing could start."""

from contextlib import closing

from factory import runtimes
from factory.desk.desk import Desk
from factory.domain import facts
from factory.domain.casting import players
from factory.domain.config import Config
from factory.host import sandbox


def require_launcher(config: Config) -> None:
    """That the cluster answers, or else that this machine can make a sandbox."""
    if config.launcher == "nomad":
        from factory.host.nomad.api import Nomad

        with closing(Nomad(config.nomad_address)) as nomad:
            nomad.get("jobs", list[object], prefix="factory-", per_page="1")
    elif config.sandbox == "on":
        sandbox.probe()


def require_runtimes(config: Config, project: str, org: str | None) -> None:
    if config.launcher == "local":
        for name in sorted(players(config, project, org)):
            runtimes.check_ready(config.runtime_named(name))


def retry_logins(desk: Desk) -> None:
    """Starting the factory by hand is how an owner says that they have logged in again. It costs one try."""
    for name, state in desk.store.controls().runtimes.items():
        if state.reason and state.until is None:
            desk.announce(facts.Resumed(name))
