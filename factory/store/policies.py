"""Logging the part of config.toml that decides what may land."""

from factory.domain.config import Config
from factory.domain.facts import PolicySet
from factory.domain.project import Policy
from factory.domain.work import About
from factory.store.store import Store


def adopt_policies(store: Store, config: Config) -> None:
    for name in config.projects:
        if (policy := Policy.of(config, name)) != store.project(name).policy:
            store.append(About(name), PolicySet(policy))
