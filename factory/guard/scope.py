"""A run's view of the file system, and what its role may read and write there."""

import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from string import Template

from factory.guard.roles import Role, permissions

MAX_PATH = 4096  # Linux's PATH_MAX
MAX_LINKS = 40  # and its limit on the symlinks in one path
PROC = PurePath("/proc")
BY_HAND = ("info/exclude", "rebase-merge", "rebase-apply")  # in .git; git itself says to edit or remove these


class Denied(Exception):
    """The call may not run. The message tells the agent why, and what to do instead."""


@dataclass(frozen=True)
class Scope:
    """Paths are as the agent sees them; `mounts` says where those that differ are on the host."""

    role: Role
    checkout: PurePath
    home: PurePath
    tmp: PurePath
    mounts: Mapping[PurePath, Path] = field(default_factory=dict)
    mcp_servers: frozenset[str] = frozenset()
    plugins: bool = False
    private: tuple[PurePath, ...] = (PurePath("/workspace/agent"),)  # where the agent CLI keeps its login

    def on_host(self, path: PurePath | str) -> str:
        for inside, host in self._mounts:
            if f"{path}/".startswith(inside):
                return host + str(path)[len(inside) - 1 :]
        return str(path)

    def resolve(self, path: PurePath) -> PurePath:
        """Follow symlinks and `..` as the kernel would for the agent, whose root is not ours."""
        if len(str(path)) > MAX_PATH:
            raise Denied(f"A path is longer than {MAX_PATH} characters. Use a shorter one.")
        here, ahead, links = "", list(reversed(path.parts)), 0
        while ahead:
            part = ahead.pop()
            if part.startswith("/"):
                here = ""
            elif part == "..":
                here = here.rpartition("/")[0]
            elif here == str(PROC):
                return PROC / part  # its links lead somewhere else for the agent than for us
            elif target := _link_target(self.on_host(f"{here}/{part}")):
                if (links := links + 1) > MAX_LINKS:
                    raise Denied(f"{path} leads through too many symlinks. Name the real file.")
                ahead += reversed(PurePath(target).parts)
            else:
                here += f"/{part}"
        return PurePath(here or "/")

    def in_checkout(self, resolved: PurePath) -> bool:
        return resolved.is_relative_to(self._folders["CHECKOUT"])

    def in_tmp(self, resolved: PurePath) -> bool:
        return resolved.is_relative_to(self._folders["TMPDIR"]) and not self.in_checkout(resolved)

    def check_read(self, path: PurePath) -> None:
        """File tools run in the agent CLI's process, which sees its login and environment. Searches descend."""
        resolved = self.resolve(path)
        for private in map(self.resolve, (*self.private, PROC)):
            if resolved.is_relative_to(private) or private.is_relative_to(resolved):
                raise Denied(f"{path} reaches {private}, which is private. Read or search within {self.checkout}.")

    def check_write(self, path: PurePath, *, follow: bool = True) -> None:
        """Without `follow`, a final symlink is itself what changes, as with `rm`."""
        resolved = self.resolve(path) if follow or path.name == ".." else self.resolve(path.parent) / path.name
        if self.in_checkout(resolved) and self.role.access == "read":
            raise Denied(self.read_only)
        if self._is_gits(resolved):
            raise Denied(f"{path} belongs to git: its hooks and settings stay as they are. Use git's own commands.")
        if resolved == self._folders["HOME"] or not any(map(resolved.is_relative_to, self._writable)):
            places = f"{self.tmp}" if self.role.access == "read" else f"{self.checkout} or {self.tmp}"
            raise Denied(f"{resolved} is not yours to change. Write in {places} instead.")

    @property
    def read_only(self) -> str:
        return f"The {self.role.name} only reads. Say what should change in your result; notes can go in {self.tmp}."

    def _is_gits(self, resolved: PurePath) -> bool:
        git, home = self._folders["CHECKOUT"] / ".git", self._folders["HOME"]
        if resolved.is_relative_to(git):
            return resolved.suffix != ".lock" and not any(resolved.is_relative_to(git / name) for name in BY_HAND)
        return resolved == home / ".gitconfig" or resolved.is_relative_to(home / ".config/git")

    @cached_property
    def _mounts(self) -> list[tuple[str, str]]:
        """Innermost first."""
        return sorted(((f"{inside}/", str(host)) for inside, host in self.mounts.items()), reverse=True)

    @cached_property
    def _folders(self) -> dict[str, PurePath]:
        folders = {"CHECKOUT": self.checkout, "HOME": self.home, "TMPDIR": self.tmp}
        return {name: self.resolve(folder) for name, folder in folders.items()}

    @cached_property
    def _writable(self) -> list[PurePath]:
        places = permissions().writable[self.role.access]
        return [PurePath(Template(place).substitute(self._folders)) for place in places]


def _link_target(path: str) -> str | None:
    """Not knowing is an error, and so a denial: a path can be too long on the host and still work for the agent."""
    try:
        return os.readlink(path)  # noqa: PTH115 (building a Path for each step would double a decision's time)
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.ENOENT, errno.ENOTDIR):
            return None
        raise Denied(f"The guard cannot follow that path ({error.strerror}). Name one in your checkout.") from error
