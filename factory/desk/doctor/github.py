"""The token of each project on GitHub. It only reads, so a right to write is taken from the account's role."""

import time
from collections.abc import Iterator
from contextlib import closing

from factory.desk.doctor.diagnosis import Caveat, Diagnosis, Patient, diagnose
from factory.domain.errors import FactoryError
from factory.forges.github.access import Access
from factory.host.home import Home
from factory.runs.repository import GitRepository
from factory.store import Store


def examine(patient: Patient) -> Iterator[Diagnosis]:
    for name, settings in patient.config.projects.items():
        if settings.on_github:
            yield diagnose(f"github {name}", _token, patient, name)


def _token(patient: Patient, name: str) -> str:
    access = Access(patient.config.projects[name])
    if access.token:
        return _use(access, patient, name)
    if _is_hosted(patient.home, name):
        raise FactoryError(f"There is no token for {access.host}, so nothing lands. {access.how_to_sign_in}")
    raise Caveat(f"With no token for {access.host} it gets no pull requests, and no CI. {access.how_to_sign_in}")


def _use(access: Access, patient: Patient, name: str) -> str:
    """Makes the reads that a landing depends on."""
    from factory.forges.github import checks, rules
    from factory.forges.github.client import Client
    from factory.forges.github.memory import Memory
    from factory.forges.github.shapes import Branch

    client = Client(access, Memory(), time.time)
    rules.repository(client)  # Before git is tried, which says less about a bad token.
    base = GitRepository(patient.home, patient.config, name).fetch().name
    branch = client.get("repos.get_branch", Branch, branch=base)
    found = rules.read(client, base, branch, patient.config.projects[name].squash)
    checks.read(client, branch.commit.sha)
    if found.obstacle:
        raise FactoryError(f"Nothing can land: {found.obstacle}.")
    way = "a push" if found.way == "push" else "merging their pull requests"
    return f"the token reads {access.slug}, its protection and its CI; tasks land on {base} by {way}"


def _is_hosted(home: Home, name: str) -> bool:
    if not home.database.exists():
        return False
    with closing(Store.open(home.database, read_only=True)) as store:
        return store.project(name).policy.hosted
