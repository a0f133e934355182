from pathlib import PurePath

import pytest

from factory.guard.policy import Scope, ToolCall, decide
from factory.guard.roles import load_role


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The host's side of a sandbox, under a name that needs quoting."""
    root = tmp_path_factory.mktemp("guard") / "it's a rün"
    for folder in ("checkout", "home", "tmp", "agent"):
        (root / folder).mkdir(parents=True)
    return root


@pytest.fixture(scope="module")
def scope_of(host):
    def scope(role, **grants):
        inside = PurePath("/workspace/checkout"), PurePath("/workspace/home"), PurePath("/tmp")
        mounts = {PurePath("/workspace"): host, PurePath("/tmp"): host / "tmp"}
        return Scope(load_role(role), *inside, mounts, **grants)

    return scope


@pytest.fixture(scope="module")
def bash(scope_of):
    """The guard's decision on a command. Nothing is ever run."""
    return lambda command, role="coder": decide(scope_of(role), ToolCall("Bash", {"command": command}))
