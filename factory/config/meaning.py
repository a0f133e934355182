"""What types alone cannot say about the settings: how they refer to each other and to files."""

import os
import re
from collections.abc import Iterator

from msgspec.structs import asdict, replace

from factory.config.spelling import Key, dotted, nearest, spell
from factory.domain import paths
from factory.domain.config import FORGE_TOKENS, AgentRole, Config, ProjectConfig, RoleConfig, RuntimeConfig, Settings
from factory.domain.errors import BadInput
from factory.host.home import Home

Roles = dict[AgentRole, RoleConfig]


def is_url(repo: str) -> bool:
    """By git's rule, which covers `user@host:path` too: there is a colon before any slash."""
    return re.match(r"[^/:-][^/:]*:", repo) is not None


def mistakes(config: Config, home: Home) -> Iterator[str]:
    yield from _unusable_values(config, ())
    if config.nomad_address is not None and not re.fullmatch(r"https?://[^/\s:][^/\s]*(/\S*)?", config.nomad_address):
        yield "nomad_address: expected an http or https URL, such as https://nomad.example.com:4646"
    defined = dict.fromkeys(["claude", *config.runtimes])
    for key, name in _runtime_references(config):
        if name is not None and name not in defined:
            yield f"{dotted(key)}: there is no [{dotted(('runtimes', name))}] table; {nearest(name, defined)}"
    for name, runtime in config.runtimes.items():
        for mistake in _runtime_mistakes(name, runtime, home):
            yield f"{dotted(('runtimes', name))}.{mistake}"
    for name, project in config.projects.items():
        table = dotted(("projects", name))
        if ".." in name or not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII):
            yield f"{table}: a project's name is up to 64 of A-Z, a-z, 0-9 and _, with - or a single . after the first"
        for mistake in _project_mistakes(project):
            yield f"{table}.{mistake}"


def _project_mistakes(project: ProjectConfig) -> Iterator[str]:
    if not project.repo.strip():
        yield "repo: is blank; expected a path or a git URL"
    if project.github_api and not re.match(r"https://[^/@]+(/|$)|http://127\.0\.0\.1:\d+(/|$)", project.github_api):
        yield "github_api: expected an https URL, such as https://github.example.com/api/v3"
    try:
        paths.validate(project.protected)
    except BadInput as error:
        yield f"protected: {error}"


def _unusable_values(value: object, key: Key) -> Iterator[str]:
    """TOML can spell these, but no command line can carry a NUL and no limit may be endless."""
    if isinstance(value, Settings):
        value = asdict(value)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _unusable_values(item, (*key, name))
    elif isinstance(value, tuple):
        for item in value:
            if item == "" and key[-1] != "command":  # As a path, it would mean the factory's whole home.
                yield f"{dotted(key)}: has an empty entry; remove it"
            yield from _unusable_values(item, key)
    elif value == float("inf"):
        yield f"{dotted(key)}: expected a finite number, not inf"
    elif isinstance(value, str) and "\0" in value:
        yield f"{dotted(key)}: has a NUL character; remove it"
    elif isinstance(value, str) and "\u00a0" in value and key[-1] in ("check", "setup", "services", "command"):
        yield f"{dotted(key)}: has a no-break space (U+00A0), which does not separate words; retype it"


def _runtime_references(config: Config) -> Iterator[tuple[Key, str | None]]:
    yield ("runtime",), config.runtime
    for name, runtime in config.runtimes.items():
        yield ("runtimes", name, "fallback"), runtime.fallback
    tables: dict[Key, Roles] = {("roles",): config.roles}
    tables |= {("orgs", name): roles for name, roles in config.orgs.items()}
    tables |= {("projects", name, "roles"): project.roles for name, project in config.projects.items()}
    for key, roles in tables.items():
        for role, settings in roles.items():
            yield (*key, role, "runtime"), settings.runtime


def _runtime_mistakes(name: str, runtime: RuntimeConfig, home: Home) -> Iterator[str]:
    program = runtime.command[0].strip() if runtime.command else ""
    if not program and (runtime.kind == "command" or runtime.command):
        yield 'command: names no program; set it first, as in command = ["python3", "agent.py"]'
    if " " in program and not program.startswith("/") and _argument(program, home) == program:
        yield f"command: each argument is a string of its own, as in {spell(program.split())}"
    for variable in runtime.env:
        if variable in FORGE_TOKENS:
            yield f"env: {variable} would give agents the forge; remove it"
        if variable.startswith("NOMAD_"):
            yield f"env: {variable} would give agents the cluster; remove it"
    if runtime.fallback == name:
        yield "fallback: names the runtime itself; name another or remove it"


def settled(config: Config, home: Home) -> Config:
    """The same settings in a form that means the same in any working directory."""
    folder, push = config.export.folder, config.export.push
    return replace(
        config,
        export=replace(config.export, folder=folder and _absolute(folder, home), push=push and _repo(push, home)),
        roles=_roles(config.roles, home),
        orgs={name: _roles(roles, home) for name, roles in config.orgs.items()},
        projects={name: _project(project, home) for name, project in config.projects.items()},
        runtimes={
            name: replace(runtime, command=tuple(_argument(argument, home) for argument in runtime.command))
            for name, runtime in config.runtimes.items()
        },
    )


def _repo(repo: str, home: Home) -> str:
    return repo if is_url(repo) else _absolute(repo, home)


def _project(project: ProjectConfig, home: Home) -> ProjectConfig:
    # A shell passes a blank command, so a blank check would let everything land.
    blank = {key: None for key in ("base", "check", "setup", "services") if not (getattr(project, key) or "").strip()}
    return replace(
        project,
        repo=_repo(project.repo, home),
        readable=tuple(_absolute(path, home) for path in project.readable),
        roles=_roles(project.roles, home),
        **blank,
    )


def _roles(roles: Roles, home: Home) -> Roles:
    return {
        role: replace(settings, plugins=tuple(_absolute(path, home) for path in settings.plugins))
        for role, settings in roles.items()
    }


def _argument(argument: str, home: Home) -> str:
    """Files that a command names become readable in its sandbox, so the factory's own never count as named."""
    path = _absolute(argument, home)
    ours = path == str(home.config) or path.startswith(str(home.database))
    return path if os.path.isfile(path) and not ours else argument  # noqa: PTH113 (Path raises on a long argument)


def _absolute(path: str, home: Home) -> str:
    return os.path.normpath(home.root.absolute() / os.path.expanduser(path))  # noqa: PTH111 (Path raises on ~nobody)
