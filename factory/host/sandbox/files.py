"""The sandbox's file system. It starts empty, and holds only what is put there by name."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from factory.host.sandbox import toolchains
from factory.host.sandbox.spec import CONTROL, INSIDE, Mount, SandboxError, Spec

_CREDENTIALS = (".env", ".netrc", ".npmrc", ".pypirc", ".git-credentials", "credentials", "credentials.toml")
_OWNERS_SETTINGS = (Path("/etc/environment"), Path("/etc/gitconfig"))
_CPU_FACTS = Path("/sys/devices/system/cpu")
_TMP = INSIDE["tmp"]


class FileSystem:
    def __init__(self, spec: Spec, control: Path, certificates: Iterable[Path]) -> None:
        self._empty = control / "empty"
        self._shown: set[Path] = set()
        self._masked: set[Path] = set()
        self._links: dict[Path, Path] = {}
        home = Path.home().resolve()
        hidden = {path.resolve() for path in (*spec.hidden, spec.workspace)} - {home, *home.parents}
        for path in (*toolchains.SYSTEM, _CPU_FACTS):
            self._show(path)
        self._masked = {path for path in (*hidden, home, *_OWNERS_SETTINGS) if self._is_shown(path)}

        found = [_follow(path) for path in dict.fromkeys((*toolchains.owners_toolchains(), *certificates))]
        too_wide = {home, *home.parents, _TMP, Path("/run"), Path("/var")}
        for real, links in found:
            if real not in too_wide and not _within(real, hidden):
                self._add(real, links)
        secrets = [folder / name for folder in self._shown for name in _CREDENTIALS]
        for path in (*toolchains.own_installation(), *spec.readable):
            self._show(path)
        secrets += [*hidden, home, *_private(Path("/etc"), depth=4), *_private(Path("/opt"), depth=1)]
        self._masked |= {path for path in secrets if path not in self._shown and self._is_shown(path)}
        self._masked = {path for path in self._masked - self._shown if os.access(path, os.F_OK)}

        self.mounts = [
            *(Mount(spec.workspace.resolve() / name, path, spec.writable or name != "checkout")
              for name, path in INSIDE.items()),
            *(Mount(path, path) for path in self._shown if not self._is_shown(path.parent)),
            *(Mount(host.resolve(), inside, writable) for host, inside, writable in spec.mounts),
            Mount(control / "shared", CONTROL),
            Mount(control / "passwd", Path("/etc/passwd")),
            Mount(control / "group", Path("/etc/group")),
        ]  # fmt: skip

    def options(self, *, without: Path | None = None) -> list[str]:
        """Bubblewrap's options, outermost path first so that the more specific rule wins."""
        links = {link: target for link, target in self._links.items() if not self._is_shown(link.parent)}
        own = [mount.inside for mount in self.mounts if mount.host == mount.inside]
        # Host paths under /tmp hang from a mount point, which the inside cannot swap for a link.
        pins = {Path(*path.parts[:3]) for path in (*own, *links) if _TMP in path.parents[1:]}
        steps = [(path, ["--tmpfs"]) for path in pins]
        for path in self._masked:
            steps.append((path, ["--tmpfs"] if path.is_dir() else ["--ro-bind", str(self._empty)]))
        sealed = [path for path, step in steps if step == ["--tmpfs"]]
        steps += [(link, ["--symlink", str(target)]) for link, target in links.items()]
        for host, inside, writable in self.mounts:
            if inside != without:
                steps.append((inside, ["--bind" if writable else "--ro-bind", str(host)]))
        steps.sort(key=lambda step: len(step[0].parts))
        self._refuse_links(path for path, step in steps if step[0] != "--symlink")
        steps += [(path, ["--remount-ro"]) for path in (*sealed, Path("/"))]
        return ["--proc", "/proc", "--dev", "/dev", *(word for path, step in steps for word in (*step, str(path)))]

    def _refuse_links(self, points: Iterable[Path]) -> None:
        """Bubblewrap makes mount points while it still sees the host, so none may lie behind an agent's link."""
        theirs = {mount.inside: mount.host for mount in self.mounts if mount.host != mount.inside}
        for point in points:
            if outer := next((parent for parent in point.parents if parent in theirs), None):
                path = theirs[outer] / point.relative_to(outer)
                if os.path.realpath(path) != str(path):
                    raise SandboxError(f"The sandbox cannot mount {point}: {path} leads through a link. Remove it.")

    def _show(self, path: Path) -> None:
        self._add(*_follow(path.absolute()))

    def _add(self, real: Path, links: dict[Path, Path]) -> None:
        if os.access(real, os.F_OK):
            self._shown.add(real)
            self._links |= links

    def _is_shown(self, path: Path) -> bool:
        """The nearest rule above a path decides."""
        for folder in (path, *path.parents):
            if folder in self._shown:
                return True
            if folder in self._masked:
                return False
        return False


def _within(path: Path, folders: set[Path]) -> bool:
    return path in folders or not folders.isdisjoint(path.parents)


def _follow(path: Path) -> tuple[Path, dict[Path, Path]]:
    """Where a path really is, and every link on the way: programs name each other by any of these."""
    real = Path(os.path.realpath(path))
    links: dict[Path, Path] = {}
    pending = [path] if real != path and os.access(real, os.F_OK) else []
    while pending:
        step = pending.pop()
        for part in (step, *step.parents):
            if part.is_symlink() and (link := part.parent.resolve() / part.name) not in links:
                links[link] = link.readlink()
                pending.append(link.parent / links[link])
    return real, links


def _private(folder: Path, depth: int) -> Iterator[Path]:
    """What the owner can read and other users cannot: for root, the shadow file and the host's keys."""
    if not depth or not os.access(folder, os.R_OK | os.X_OK):
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                if os.access(entry, os.R_OK):
                    yield Path(entry)
            elif entry.is_dir():
                yield from _private(Path(entry), depth - 1)
