"""The variables that units get. They inherit nothing from the owner's shell, so `factory up` saves what runs need."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple

from factory.domain.casting import players
from factory.domain.config import Config
from factory.domain.errors import BadInput
from factory.host import atomic, systemd
from factory.host.home import Home
from factory.host.nomad import settings as nomad
from factory.host.sandbox import environment, toolchains
from factory.runtimes import keys, names_a_secret
from factory.runtimes.claude import account

Variables = Mapping[str, str]


class Account(NamedTuple):
    """Its variables are all taken from one place, so that a new secret ousts the old and goes to its own endpoint."""

    secrets: tuple[str, ...]
    endpoints: tuple[str, ...] = ()

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.secrets, *self.endpoints)


TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_CLAUDE = Account(account.VARIABLES, ("ANTHROPIC_BASE_URL",))
_NOMAD = Account(("NOMAD_TOKEN",), nomad.VARIABLES)
_ACCOUNTS = (
    _CLAUDE,
    Account(("GH_TOKEN", "GITHUB_TOKEN"), ("GH_HOST",)),
    Account(("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")),
)
_SETTINGS = re.compile(
    r"(?i:(https?|all|no)_proxy)|XDG_(CONFIG|CACHE|DATA)_HOME|CLAUDE_CONFIG_DIR|GH_CONFIG_DIR"
    r"|SSH_AUTH_SOCK|GIT_(SSH\w*|SSL\w+|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))|LD_LIBRARY_PATH"
)


def runtimes_in_use(config: Config) -> list[str]:
    """Those that play a role in any project or org, and their fallbacks."""
    places = product(config.projects or [""], [None, *config.orgs])
    names = {name for project, org in places for name in players(config, project, org)}
    return sorted(names | set(filter(None, (config.runtime_named(name).fallback for name in names))))


def gather(home: Home, config: Config, given: Variables) -> dict[str, str]:
    """Settings are this shell's. A credential that it lacks is kept from last time, so a repeat loses none."""
    shell = {name: value for name, value in os.environ.items() if value} | nomad.absolute_files()
    earlier = saved(home)
    passed = {name for runtime in config.runtimes.values() for name in (*runtime.env, keys.variable(runtime))}
    found = _settings(shell) | {name: value for name, value in (earlier | shell).items() if name in passed}
    named_keys = {runtime.key_env for runtime in config.runtimes.values()}
    for each in (*_ACCOUNTS, _NOMAD) if config.launcher == "nomad" else _ACCOUNTS:
        source = _source(each, given, shell, earlier)
        found = {name: value for name, value in found.items() if name not in each.variables or name in named_keys}
        found |= {name: source[name] for name in each.variables if name in source}
    return found | {"PATH": os.pathsep.join(map(str, toolchains.search_path())), "FACTORY_HOME": str(home.root)}


def _settings(shell: Variables) -> dict[str, str]:
    for_sandboxes = dict(environment.base(Path(), Path()).items() & shell.items()).keys() - {"HOME", "TMPDIR", "TERM"}
    return {name: value for name, value in shell.items() if name in for_sandboxes or _SETTINGS.fullmatch(name)}


def _source(wanted: Account, given: Variables, shell: Variables, earlier: Variables) -> Variables:
    """An API key that a shell happens to have must not start billing a factory that runs on a subscription."""
    settled = earlier.keys() & wanted.secrets == {TOKEN} and TOKEN not in shell
    sources = (given, earlier) if settled else (given, shell, earlier)
    return next((each for each in sources if each.keys() & wanted.secrets), shell)


def credentials(variables: Variables) -> list[str]:
    """Their names."""
    return sorted(filter(names_a_secret, variables))


def save(home: Home, variables: Variables) -> None:
    """In the double quotes that systemd and shlex read alike.

    A desktop session may have given the manager a key of its own. An empty value keeps that from outranking ours.
    """
    variables = {**dict.fromkeys(_CLAUDE.variables, ""), **variables}
    escaped = {name: re.sub(r'["\\]', r"\\\g<0>", value) for name, value in sorted(variables.items())}
    lines = "".join(f'{name}="{value}"\n' for name, value in escaped.items())
    atomic.write(systemd.environment_file(home), lines.encode(), 0o600)


def saved(home: Home) -> dict[str, str]:
    file = systemd.environment_file(home)
    try:
        words = shlex.split(file.read_text(encoding="utf-8"), comments=True) if file.exists() else []
    except ValueError as error:
        raise BadInput(f"{file} cannot be read ({error}); delete it and run `factory up`") from None
    return {name: value for name, _, value in (word.partition("=") for word in words) if value}


@contextmanager
def as_in_units(variables: Variables) -> Iterator[None]:
    """For the block, this process has only what the manager gives every unit, and these."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update({name: before[name] for name in ("HOME", "XDG_RUNTIME_DIR") if name in before}, **variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
