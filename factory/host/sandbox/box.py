"""An open sandbox, and the command lines that enter it."""

import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from factory.domain.errors import BadInput
from factory.host import atomic, strays
from factory.host.locks import held, is_held
from factory.host.sandbox import bubblewrap, environment
from factory.host.sandbox.files import FileSystem
from factory.host.sandbox.network import Network
from factory.host.sandbox.spec import CONTROL, INSIDE, Spec

# Looks the program up on the sandbox's PATH, and exits 127 or 126 as a shell does.
_EXEC = ("/bin/sh", "-c", 'exec "$@"', "sandbox")
# Without a process namespace, this variable is how a box knows its own processes.
_MARK = "FACTORY_BOX"
_PREFIX = "factory-box-"
# Not under the workspace or TMPDIR, which may be too long for a socket's address.
_CONTROLS = Path("/tmp")


class Socket(NamedTuple):
    host: Path
    """Listen here."""
    inside: Path
    """Connect here."""


class Box:
    """Each command line starts a sandbox of its own over the same files, which ends with the command.

    It also ends with the thread that started it, so start it from one that outlives it.
    """

    def __init__(self, spec: Spec, control: Path, network: Network) -> None:
        self._spec, self._control, self._network = spec, control, network
        places = INSIDE if spec.enabled else {name: spec.workspace.resolve() / name for name in INSIDE}
        self.checkout, self.home, self.tmp, self.agent = (places[name] for name in ("checkout", "home", "tmp", "agent"))
        self._shared = CONTROL if spec.enabled else control / "shared"
        self._env = environment.base(self.home, self.tmp)
        if not spec.enabled:
            self._env[_MARK] = control.name
        self._files = FileSystem(spec, control, environment.certificates()) if spec.enabled else None

    @property
    def mounts(self) -> dict[Path, Path]:
        """Paths inside, and the host's behind them."""
        if self._files is None:
            return {path: path for path in (self.checkout, self.home, self.tmp, self.agent)}
        return {mount.inside: mount.host for mount in self._files.mounts}

    @property
    def model_url(self) -> str | None:
        """The base URL of the spec's model, as the inside reaches it."""
        return self._network.model_url

    @property
    def refused_hosts(self) -> list[str]:
        """Each is written as the allow-list entry that would let it through."""
        return self._network.refused_hosts

    def socket(self, name: str) -> Socket:
        """A short path for a Unix socket that the inside can connect to but not replace."""
        return Socket(self._control / "shared" / name, self._shared / name)

    def argv(self, command: Sequence[str]) -> list[str]:
        routes = [f"{port}={self._shared / name}" for port, name in self._network.routes.items()]
        services = self._services()
        bridge = [*_python("bridge.py"), services, *routes, "--"] if routes or services else []
        return self._enter(self._launcher, [*bridge, *_EXEC, *command])

    def bare_argv(self, command: Sequence[str]) -> list[str]:
        """For the factory's own git calls in a checkout: no network, services, spec variables or agent's login."""
        return self._enter(self._bare_launcher, command)

    @cached_property
    def shell_prefix(self) -> Path:
        """For CLAUDE_CODE_SHELL_PREFIX: runs its argument in bash, without access to the agent's folder.

        The command's HOME is `home`. Give the CLI itself `agent` as its HOME, where no command can plant a .bashrc.
        """
        confine = shlex.join([*_python("confine.py"), str(self.agent)]) if self._spec.enabled else "bash -c"
        variables = f"unset CLAUDE_CODE_OAUTH_TOKEN; export HOME={shlex.quote(str(self.home))}"
        return self._script("shell", f'{variables}\nexec {confine} "$1"')

    def _enter(self, launcher: list[str], command: Sequence[str]) -> list[str]:
        if self._files:
            self._files.refuse_links()
        return [*launcher, *command]

    def _services(self) -> str:
        """Services run the checkout's code, so they too are kept from a login."""
        if not self._spec.services:
            return ""
        if not self._spec.enabled:
            return self._shared_services
        mounted = any(inside.is_relative_to(self.agent) for _, inside, _ in self._spec.mounts)
        beside_login = mounted or any((self._spec.workspace / "agent").iterdir())
        command = shlex.join([str(self.shell_prefix), self._spec.services]) if beside_login else self._spec.services
        return str(self._script("services", command))

    @cached_property
    def _shared_services(self) -> str:
        """Without namespaces all commands share one set of services: the bridge empties this script once they run."""
        return str(self._script("services", self._spec.services or ""))

    def _script(self, name: str, text: str) -> Path:
        atomic.write(self._control / "shared" / name, f"#!/bin/sh\n{text}\n".encode(), 0o700)
        return self._shared / name

    @cached_property
    def _launcher(self) -> list[str]:
        return self._launch("full", {**self._env, **self._network.env, **self._spec.env})

    @cached_property
    def _bare_launcher(self) -> list[str]:
        return self._launch("bare", self._env, without=self.agent)

    def _launch(self, name: str, env: dict[str, str], without: Path | None = None) -> list[str]:
        file = self._control / name
        if self._files is None:
            exports = shlex.join(f"{key}={value}" for key, value in env.items())
            script = f'export {exports}\ncd {shlex.quote(str(self.checkout))} && exec "$@"\n'
            file.write_text(script, encoding="utf-8", errors="surrogateescape")
            return ["/usr/bin/env", "-i", "/bin/sh", str(file)]
        variables = [word for pair in env.items() for word in ("--setenv", *pair)]
        return bubblewrap.launcher([*bubblewrap.isolation(), *self._files.options(without=without), *variables], file)


@contextmanager
def open_box(spec: Spec) -> Iterator[Box]:
    """Raises SandboxError if the sandbox cannot start, so any later failure is the command's own."""
    _check_variables(spec)
    for name in INSIDE:
        (spec.workspace / name).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        control = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_PREFIX, dir=_CONTROLS))).resolve()
        _furnish(control)
        stack.enter_context(held(control / "shared" / "open", wait=True))
        network = Network(spec, control / "shared", stack)
        box = Box(spec, control, network)
        if spec.enabled:
            bubblewrap.try_out(box.bare_argv(["/bin/sh", "-c", ":"]))
        else:
            stack.callback(strays.sweep, control.name, _MARK)
        yield box


def probe() -> None:
    """Raises SandboxError, with the fix, if this machine cannot start a sandbox."""
    with tempfile.TemporaryDirectory(prefix="factory-probe-") as folder, open_box(Spec(Path(folder))):
        pass


def sweep(folder: Path = _CONTROLS) -> None:
    """Remove the control folders that killed supervisors left, which hold the variables that were passed in."""
    for control in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = control.lstat()
            if (
                status.st_uid == os.getuid()
                and status.st_mtime < time.time() - 60
                and not is_held(control / "shared" / "open")
            ):
                shutil.rmtree(control)


def _check_variables(spec: Spec) -> None:
    for name, value in spec.env.items():
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in value:
            raise BadInput(f"Cannot set the variable {name!r}: name it with letters, digits and _, and use no NUL.")
        if name.startswith("NOMAD_"):
            raise BadInput(f"{name} is the cluster's, and enters no sandbox. Remove it from `env` in config.toml.")


def _furnish(control: Path) -> None:
    uid, gid = bubblewrap.account()
    (control / "shared").mkdir()
    (control / "empty").touch()
    (control / "passwd").write_text(f"root:x:0:0::/root:/bin/sh\nfactory:x:{uid}:{gid}::{INSIDE['home']}:/bin/bash\n")
    (control / "group").write_text(f"root:x:0:\nfactory:x:{gid}:\n")


def _python(script: str) -> list[str]:
    """Isolated, so that nothing in the checkout or the environment can stand in for a module."""
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name(script))]
