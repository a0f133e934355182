"""The sandbox's file system. It starts empty, and holds only what is put there by name."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from factory.host.sandbox import toolchains
from factory.host.sandbox.spec import CONTROL, INSIDE, Mount, SandboxError, Spec

_CREDENTIALS = (".env", ".netrc", ".npmrc", ".pypirc", ".git-credentials", "credentials", "credentials.toml")
# Often readable by all, and yet the place for a service's keys and variables. A Nomad worker keeps its own there.
_MACHINES_SETTINGS = (
    "/etc/environment", "/etc/environment.d", "/etc/gitconfig", "/etc/default", "/etc/sysconfig", "/etc/systemd",
    "/etc/nomad.d", "/etc/nomad", "/opt/nomad", "/etc/consul.d", "/opt/consul", "/etc/vault.d", "/opt/vault",
    "/usr/local/etc/nomad.d",
)  # fmt: skip
_SECRET_NAMES = (".env", ".key", "-key.pem")
# How deep to look for private files in each folder. All of /opt would take too long.
_SEARCHED = {"/etc": 16, "/usr/local/etc": 16, "/opt": 1}
_CPU_FACTS = Path("/sys/devices/system/cpu")
_TMP = INSIDE["tmp"]
# They hold other runs, or sockets that act with the owner's rights.
_NEVER_WHOLE = frozenset(map(Path, ("/", "/tmp", "/run", "/var", "/proc", "/dev")))


class HostView:
    """The host's paths that appear, read-only, where they are. For any path the nearest rule above it decides."""

    def __init__(self, spec: Spec, certificates: Iterable[Path]) -> None:
        self.shown: set[Path] = set()
        self.masked: set[Path] = set()
        self.links: dict[Path, Path] = {}
        home = Path.home().resolve()
        around_home = {home, *home.parents}
        # The home is out in any case. Naming it must not take the toolchains under it away.
        hidden = {path.resolve() for path in (*spec.hidden, spec.workspace)} - around_home

        for path in (*toolchains.SYSTEM, _CPU_FACTS):
            self._show(path)
        for path in dict.fromkeys((*toolchains.owners_toolchains(), *certificates)):
            real = Path(os.path.realpath(path))
            if real not in around_home | _NEVER_WHOLE and hidden.isdisjoint((real, *real.parents)):
                self._show(path)
        beside_tools = [folder / name for folder in self.shown for name in _CREDENTIALS]
        for path in (*toolchains.own_installation(), *spec.readable):
            self._show(path.absolute())
        if too_wide := self.shown & _NEVER_WHOLE:
            raise SandboxError(f"A sandbox cannot show all of {min(too_wide)}: make a path under it readable instead.")

        private = [path for folder, depth in _SEARCHED.items() for path in _private(folder, depth)]
        secrets = {home, *hidden, *beside_tools, *private, *map(Path, _MACHINES_SETTINGS)}
        for path in sorted({path.resolve() for path in secrets if os.access(path, os.F_OK)} - self.shown):
            if self.holds(path):
                self.masked.add(path)

    def holds(self, path: Path) -> bool:
        for folder in (path, *path.parents):
            if folder in self.shown or folder in self.masked:
                return folder in self.shown
        return False

    def _show(self, path: Path) -> None:
        if os.access(path, os.F_OK):
            self.shown.add(real := path.resolve())
            if real != path:
                self.links |= _links_along(path)


class FileSystem:
    def __init__(self, spec: Spec, control: Path, certificates: Iterable[Path]) -> None:
        view = HostView(spec, certificates)
        workspace = spec.workspace.resolve()
        self._empty = control / "empty"
        self._masked = view.masked
        self._links = {link: target for link, target in view.links.items() if not view.holds(link.parent)}
        self._shown = [path for path in view.shown if not view.holds(path.parent)]
        self._placed = [
            *(Mount(workspace / name, path, spec.writable or name != "checkout") for name, path in INSIDE.items()),
            *(Mount(_source(host, spec.workspace), inside, writable) for host, inside, writable in spec.mounts),
            Mount(control / "shared", CONTROL),
            Mount(control / "passwd", Path("/etc/passwd")),
            Mount(control / "group", Path("/etc/group")),
        ]
        self.mounts = [*self._placed, *(Mount(path, path) for path in self._shown)]
        # Host paths under /tmp hang from a mount point, which the inside cannot swap for a link.
        self._pins = {Path(*path.parts[:3]) for path in (*self._shown, *self._links) if _TMP in path.parents[:-1]}
        self._pins -= {*self._shown, *self._links}
        self._in_agents_hands = list(self._host_paths_of_mount_points(workspace))

    def options(self, *, without: Path | None = None) -> list[str]:
        """Bubblewrap's options, outermost path first so that the more specific rule wins."""
        empty_folders = [*self._pins, *(path for path in self._masked if path.is_dir())]
        steps = [(path, ["--tmpfs"]) for path in empty_folders]
        steps += [(path, ["--ro-bind", str(self._empty)]) for path in self._masked.difference(empty_folders)]
        steps += [(link, ["--symlink", str(target)]) for link, target in self._links.items()]
        for host, inside, writable in self.mounts:
            if not (without and inside.is_relative_to(without)):
                steps.append((inside, ["--bind" if writable else "--ro-bind", str(host)]))
        steps.sort(key=lambda step: len(step[0].parts))
        steps += [(path, ["--remount-ro"]) for path in (*empty_folders, Path("/"))]
        return ["--proc", "/proc", "--dev", "/dev", *(word for path, step in steps for word in (*step, str(path)))]

    def refuse_links(self) -> None:
        """Bubblewrap mounts while it still sees the host, so no mount may start or end behind an agent's link."""
        for path in self._in_agents_hands:
            if os.path.realpath(path) != str(path):
                raise SandboxError(f"The sandbox cannot mount {path}, which leads through a link. Remove the link.")

    def _host_paths_of_mount_points(self, workspace: Path) -> Iterator[Path]:
        hosts = {mount.inside: mount.host for mount in self._placed}
        yield from (host for host in hosts.values() if host.is_relative_to(workspace))
        for point in (*hosts, *self._shown, *self._pins):
            if outer := next((parent for parent in point.parents if parent in hosts), None):
                yield hosts[outer] / point.relative_to(outer)


def _source(host: Path, workspace: Path) -> Path:
    """The owner's links are followed. Those in the workspace may be an agent's, and are not."""
    return workspace.resolve() / host.relative_to(workspace) if host.is_relative_to(workspace) else host.resolve()


def _links_along(path: Path) -> dict[Path, Path]:
    """Every link on the way to a path's real place: programs name each other by any of them."""
    links: dict[Path, Path] = {}
    pending = [path]
    while pending:
        step = pending.pop()
        for part in (step, *step.parents):
            if part.is_symlink() and (link := part.parent.resolve() / part.name) not in links:
                links[link] = link.readlink()
                pending.append(link.parent / links[link])
    return links


def _private(folder: str, depth: int) -> Iterator[Path]:
    """What the owner can read and other users cannot, such as root's shadow file, and what is named like a secret."""
    if not depth or not os.access(folder, os.R_OK | os.X_OK):
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            with suppress(FileNotFoundError):  # It was removed meanwhile.
                if _is_private(entry):
                    yield Path(entry)
                elif entry.is_dir():
                    yield from _private(entry.path, depth - 1)


def _is_private(entry: os.DirEntry[str]) -> bool:
    wanted = os.R_OK | os.X_OK if entry.is_dir() else os.R_OK  # The same bits as other users have in a mode.
    if entry.stat().st_mode & wanted == wanted:
        return entry.name.endswith(_SECRET_NAMES)
    return os.access(entry, os.X_OK if entry.is_dir() else os.R_OK)
