"""Which runtime and model play a role."""

from msgspec.structs import replace

from factory.domain.config import AgentRole, Config, RoleConfig


def cast(config: Config, role: AgentRole, project: str, org: str | None) -> RoleConfig:
    """The owner's settings for a role: overall, then the project's, then the org's.

    The last to name a runtime or a model wins. Prompts, plugins and servers add up.
    """
    own = config.projects.get(project)
    tables = (config.roles, own.roles if own else {}, config.orgs.get(org or "", {}))
    merged = RoleConfig(runtime=config.runtime)
    for layer in (table[role] for table in tables if role in table):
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
