"""The owner's settings, as config.toml spells them. Each key's docstring is its entry in the reference."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

AgentRole = Literal["boss", "director", "lead", "coder", "reviewer", "qa", "judge", "pm"]
Tier = Literal["light", "standard", "strong"]
Count = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(gt=0)]
Port = Annotated[int, Meta(ge=1024, le=65535)]

FORGE_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")

PROTECTED = (
    ".github/workflows/",
    ".github/actions/",
    ".gitlab-ci.yml",
    ".circleci/",
    ".buildkite/",
    ".ci/",
    ".travis.yml",
    "azure-pipelines.yml",
    "Jenkinsfile",
    "CLAUDE.md",
    "AGENTS.md",
    "GEMINI.md",
    ".claude/",
    ".codex/",
    ".cursor/",
    ".cursorrules",
    ".mcp.json",
)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of config.toml."""


class RoleConfig(Settings, frozen=True):
    runtime: str | None = None
    """The runtime that does this role's work."""
    model: str | None = None
    """A model's name, or a tier: `light`, `standard` or `strong`."""
    prompt: str = ""
    """Text that is added to the role's prompt."""
    plugins: tuple[str, ...] = ()
    """Folders of Claude Code plugins that the role may use."""
    mcp_servers: dict[str, dict[str, Any]] = {}
    """MCP servers that the role may use, each as in Claude Code's `.mcp.json`."""


class Price(Settings, frozen=True):
    input: Annotated[float, Meta(ge=0)]
    """Dollars for a million input tokens of the model with this name."""
    output: Annotated[float, Meta(ge=0)]
    """The same for output tokens."""
    cache_read: Annotated[float, Meta(ge=0)] | None = None
    """The same for input that is read from the cache. By default, `input`."""
    cache_write: Annotated[float, Meta(ge=0)] | None = None
    """The same for input that is written to the cache. By default, `input`."""


class RuntimeConfig(Settings, frozen=True):
    kind: Literal["claude", "codex", "cursor", "acp", "command"] = "claude"
    """Which adapter drives the agent."""
    command: tuple[str, ...] = ()
    """The program and its arguments. Files that it names are readable in the sandbox."""
    base_url: str | None = None
    """The model's endpoint, if it is not the provider's own."""
    models: dict[Tier, str] = {}
    """The model for each tier."""
    env: tuple[str, ...] = ()
    """Names of environment variables to pass into the sandbox. The agent can read them."""
    max_agents: Count | None = None
    """Agents at once on this runtime."""
    fallback: str | None = None
    """The runtime that takes over while this one is paused."""
    key_env: str | None = None
    """The environment variable that holds the model's key, if it is not the provider's usual one."""
    prices: dict[str, Price] = {}
    """What each model costs, for an agent that reports only tokens. Without a price, the cost is unknown."""


class ProjectConfig(Settings, frozen=True):
    repo: str
    """A path or a git URL. A relative path starts at the folder of config.toml."""
    base: str | None = None
    """The branch that changes land on. By default, the repository's own."""
    check: str | None = None
    """The shell command that must pass on every tree that lands. Without one, nothing lands."""
    setup: str | None = None
    """The shell command that installs dependencies in a checkout. It may reach the network."""
    services: str | None = None
    """A shell command that starts what tests need, such as a database, inside each sandbox."""
    protected: tuple[str, ...] = PROTECTED
    """Paths, as in `.gitignore`, whose change waits for `factory approve`."""
    autonomy: Literal["merge", "approve"] = "merge"
    """With `approve`, every task waits for `factory approve`."""
    reviewers: Count | None = None
    """Overrides `reviewers` for this project."""
    max_diff_lines: Count = 2000
    """A larger change, lock files aside, waits for `factory approve`."""
    allow_hosts: tuple[str, ...] = ()
    """Hosts that agents and checks may reach: `name`, `name:port` or `*.domain`."""
    ports: tuple[Port, ...] = ()
    """Ports of this machine's loopback that sandboxes may reach. Runs that share one take turns."""
    copy: tuple[str, ...] = ()
    """Ignored files, such as `.env`, to copy from the repository into each checkout after `setup`."""
    readable: tuple[str, ...] = ()
    """More files or folders that sandboxes may read."""
    roles: dict[AgentRole, RoleConfig] = {}
    """Overrides `[roles]` for this project."""
    squash: bool = False
    """Land each task as one commit with no merge, for a linear history."""
    pull_requests: bool = True
    """With `false`, a repository on GitHub is treated as any other git URL."""
    github_api: str | None = None
    """The API of a GitHub Enterprise host, such as `https://github.example.com/api/v3`."""
    label: str | None = None
    """A GitHub issue becomes a goal when someone with write access gives it this label."""
    ci_minutes: Amount = 60
    """How long the repository's own CI may stay pending before the task is held."""

    @property
    def on_github(self) -> bool:
        public = re.match(r"(?i)(\w+://)?([^/@]+@)?(www\.|ssh\.)?github\.com[:/]", self.repo)
        return self.pull_requests and bool(public or (self.github_api and not self.repo.startswith("/")))


class Budget(Settings, frozen=True):
    run_usd: Amount = 5
    """Dollars for one run."""
    task_usd: Amount = 10
    """Dollars for one task."""
    goal_usd: Amount = 50
    """Dollars for one goal, its tasks included."""
    day_usd: Amount = 50
    """Dollars in any 24 hours."""
    tokens_per_usd: Count = 1_000_000
    """Each budget also caps tokens, cached ones included, at this many for each of its dollars."""


class Limits(Settings, frozen=True):
    min_free_disk_mb: Count = 1024
    """With less free on the disk that holds the factory's home, only one run goes at a time."""
    max_load: Amount = 6
    """The same when the load average, per core, is higher."""
    run_minutes: Amount = 120
    """A run is stopped after this long, or after ten times the check's measured time if that is longer."""
    run_memory_mb: Count = 4096
    """Memory for one run, under systemd or Nomad."""
    keep_days: Amount = 30
    """How long the transcripts and check output of finished work are kept."""


class Export(Settings, frozen=True):
    folder: str | None = None
    """A folder in which the tick keeps the goals, tasks and log, as markdown and JSON Lines."""
    branch: bool = False
    """Keep them on the branch `state` of a repository in the factory's home."""
    push: str | None = None
    """A git URL or a path to push that branch to. Whoever can read it reads every project's history."""


class Config(Settings, frozen=True):
    max_agents: Count = 4
    """Agents at once."""
    max_checks: Count = 2
    """Checks at once."""
    max_rounds: Count = 3
    """Coder rounds on one task before it escalates."""
    max_batch: Count = 16
    """Tasks that the merge queue checks together."""
    reviewers: Count = 1
    """Independent reviews that each change needs."""
    runtime: str = "claude"
    """The runtime of every role that names none."""
    sandbox: Literal["on", "off"] = "on"
    """With `off`, agents and checks run with all of your rights."""
    launcher: Literal["local", "nomad"] = "local"
    """With `nomad`, agents and checks run on the workers of a Nomad cluster."""
    nomad_address: str | None = None
    """Nomad's API, such as `https://nomad.example.com:4646`. By default, `NOMAD_ADDR`."""
    notify: tuple[str, ...] = ()
    """Apprise URLs that hear when you are needed, a goal is done or a limit is hit."""
    budget: Budget = Budget()
    limits: Limits = Limits()
    export: Export = Export()
    runtimes: dict[str, RuntimeConfig] = {}
    roles: dict[AgentRole, RoleConfig] = {}
    orgs: dict[str, dict[AgentRole, RoleConfig]] = {}
    projects: dict[str, ProjectConfig] = {}

    def runtime_named(self, name: str) -> RuntimeConfig:
        """`claude` works without a table of its own."""
        return self.runtimes.get(name, RuntimeConfig())
