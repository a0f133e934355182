"""Which runtime and model play a role."""

from typing import get_args

from msgspec.structs import replace

from factory.domain.config import AgentRole, Config, RoleConfig, Tier
from factory.domain.run import AGENTS


def cast(config: Config, role: AgentRole, project: str, org: str | None) -> RoleConfig:
    """The owner's settings for a role: overall, then the project's, then the org's.

    The last to name a runtime or a model wins. Prompts, plugins and servers add up.
    """
    merged = RoleConfig(runtime=config.runtime)
    for layer in _layers(config, role, project, org):
        moved = layer.runtime not in (None, merged.runtime)  # A model's name means nothing to another runtime.
        merged = replace(
            merged,
            runtime=layer.runtime or merged.runtime,
            model=layer.model or (None if moved else merged.model),
            prompt="\n\n".join(filter(None, (merged.prompt, layer.prompt))),
            plugins=merged.plugins + layer.plugins,
            mcp_servers=merged.mcp_servers | layer.mcp_servers,
        )
    return merged


def second_opinions(config: Config, project: str, org: str | None, author: str | None) -> list[str]:
    """Runtimes to prefer for reviewing what the runtime `author` wrote, since a model favours its own work.

    There are none if the owner has tied the reviewer to a runtime, or if it is another agent CLI already.
    """
    kind = config.runtime_named(author or cast(config, "coder", project, org).runtime or config.runtime).kind
    tied = any(
        layer.runtime or layer.plugins or layer.mcp_servers or layer.model not in (None, *get_args(Tier))
        for layer in _layers(config, "reviewer", project, org)
    )
    if tied or kind == "command" or kind != config.runtime_named(config.runtime).kind:
        return []
    tables = (config.roles, *config.orgs.values(), *(each.roles for each in config.projects.values()))
    given_work = {role.runtime for table in tables for role in table.values()}
    spares = {runtime.fallback for runtime in config.runtimes.values()} - given_work
    return [
        name for name, other in config.runtimes.items() if other.kind not in (kind, "command") and name not in spares
    ]


def players(config: Config, project: str, org: str | None) -> set[str]:
    """The runtimes that work in this place is given to while none is paused."""
    named = {cast(config, role, project, org).runtime or config.runtime for role in AGENTS}
    return named | set(second_opinions(config, project, org, None)[:1])


def _layers(config: Config, role: AgentRole, project: str, org: str | None) -> list[RoleConfig]:
    own = config.projects.get(project)
    tables = (config.roles, own.roles if own else {}, config.orgs.get(org or "", {}))
    return [table[role] for table in tables if role in table]
