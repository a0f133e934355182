"""Logging the part of config.toml that decides what may land."""

from typing import Protocol

from factory.domain.config import Config
from factory.domain.facts import PolicySet
from factory.domain.project import Policy
from factory.domain.work import About
from factory.store.store import Store
from factory.store.views import OPEN_TASKS


class Configured(Protocol):
    @property
    def config(self) -> Config: ...

    def reload(self) -> None:
        """Read config.toml again."""


def adopt_policies(store: Store, source: Configured) -> None:
    """Reads the file again under the write lock, or a policy that the owner has just logged would be undone."""
    if _changed(store, source.config):
        with store.transaction():
            source.reload()
            for name, policy in _changed(store, source.config).items():
                store.append(About(name), PolicySet(policy))


def may_be_stale(store: Store, edited: float) -> bool:
    """Whether an edit of config.toml at that time could change where a task stands. It needs no settings loaded."""
    logged = store.value("select at from events where kind = 'policy_set' order by seq desc limit 1") or 0
    return edited >= logged and bool(store.value(f"select 1 from tasks where {OPEN_TASKS}"))


def _changed(store: Store, config: Config) -> dict[str, Policy]:
    policies = {name: Policy.of(config, name, store.project(name).policy.hosted) for name in config.projects}
    return {name: policy for name, policy in policies.items() if policy != store.project(name).policy}
