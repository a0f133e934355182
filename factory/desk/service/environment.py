"""The variables that units get. They inherit nothing from the owner's shell, so `factory up` saves what runs need."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from factory.domain.casting import players
from factory.domain.config import Config
from factory.domain.errors import BadInput
from factory.host import systemd
from factory.host.home import Home
from factory.host.nomad import settings as nomad
from factory.host.sandbox import environment, toolchains
from factory.runtimes import keys
from factory.runtimes.claude import account

TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_ACCOUNTS = (
    # Credentials that compete, so that a new one must oust the others, and the endpoints that they are sent to.
    (account.VARIABLES, ("ANTHROPIC_BASE_URL",)),
    (("GH_TOKEN", "GITHUB_TOKEN"), ("GH_HOST",)),
    (("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"), ()),
    (("NOMAD_TOKEN",), nomad.VARIABLES),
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


def gather(home: Home, config: Config, given: Mapping[str, str]) -> dict[str, str]:
    """Settings are this shell's. A credential that it lacks is kept from last time, so a repeat loses none."""
    shell, earlier = {name: value for name, value in os.environ.items() if value}, saved(home)
    shell |= nomad.absolute_files()
    if config.launcher != "nomad":
        shell, earlier = ({k: v for k, v in each.items() if not k.startswith("NOMAD_")} for each in (shell, earlier))
    found = {name: value for name, value in shell.items() if _SETTINGS.fullmatch(name)}
    for_sandboxes = environment.base(Path(), Path()).items() & shell.items()
    found |= {name: value for name, value in for_sandboxes if name not in ("HOME", "TMPDIR", "TERM")}
    passed = {name for runtime in config.runtimes.values() for name in (*runtime.env, keys.variable(runtime))}
    found |= {name: value for name, value in (earlier | shell).items() if name in passed}
    named_keys = {runtime.key_env for runtime in config.runtimes.values()}
    for secrets, endpoints in _ACCOUNTS:
        # An API key that a shell happens to have must not start billing a factory that runs on a subscription.
        settled = TOKEN in secrets and earlier.keys() & secrets == {TOKEN} and TOKEN not in shell
        sources = (given, earlier) if settled else (given, shell, earlier)
        source = next((each for each in sources if each.keys() & secrets), shell)
        ousted = {*secrets, *endpoints} - named_keys
        found = {name: value for name, value in found.items() if name not in ousted}
        found |= {name: source[name] for name in (*secrets, *endpoints) if name in source}
    return found | {"PATH": os.pathsep.join(map(str, toolchains.search_path())), "FACTORY_HOME": str(home.root)}


def credentials(variables: Mapping[str, str]) -> list[str]:
    """Their names."""
    return sorted(name for name in variables if re.search("KEY|TOKEN|SECRET|PASSWORD", name))


def save(home: Home, variables: Mapping[str, str]) -> None:
    """In the double quotes that systemd and shlex read alike.

    A desktop session may have given the manager a key of its own. An empty value keeps that from outranking ours.
    """
    variables = {**dict.fromkeys([*account.VARIABLES, "ANTHROPIC_BASE_URL"], ""), **variables}
    escaped = {name: re.sub(r'["\\]', r"\\\g<0>", value) for name, value in sorted(variables.items())}
    file = systemd.environment_file(home)
    draft = file.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text("".join(f'{name}="{value}"\n' for name, value in escaped.items()), encoding="utf-8")
    draft.replace(file)


def saved(home: Home) -> dict[str, str]:
    file = systemd.environment_file(home)
    try:
        words = shlex.split(file.read_text(encoding="utf-8"), comments=True) if file.exists() else []
    except ValueError as error:
        raise BadInput(f"{file} cannot be read ({error}); delete it and run `factory up`") from None
    return {name: value for name, _, value in (word.partition("=") for word in words) if value}


@contextmanager
def as_in_units(variables: Mapping[str, str]) -> Iterator[None]:
    """For the block, this process has only what the manager gives every unit, and these."""
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update({name: before[name] for name in ("HOME", "XDG_RUNTIME_DIR") if name in before}, **variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
