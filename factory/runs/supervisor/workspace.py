"""A job's checkout and private home, and the sandboxes over them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from factory.domain.errors import BadInput
from factory.git import checkout
from factory.git.process import GIT, Git, isolated_environment
from factory.host import atomic, strays
from factory.host.home import Home
from factory.host.locks import held
from factory.host.sandbox import Box, Spec, open_box
from factory.runs.jobs import Site, Source
from factory.runs.supervisor import files
from factory.runs.supervisor.output import BUNDLE


class Workspace:
    def __init__(self, source: Source, site: Site) -> None:
        self.source, self.site = source, site
        self.root = site.workspace.resolve()
        self.checkout, self.home, self.tmp = (self.root / name for name in ("checkout", "home", "tmp"))
        self.refused_hosts: list[str] = []
        self._bearings = self.root / "bearings"  # Beside the checkout, where no sandbox can write.
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self.site.output.mkdir(parents=True, exist_ok=True)
        if not self.source.sandboxed:
            self._stack.enter_context(strays.watched(str(self.root)))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def exists(self) -> bool:
        return os.path.lexists(self.checkout / ".git")

    @property
    def used(self) -> bool:
        """Whether the checkout holds anything, with or without its `.git`."""
        return self.checkout.is_dir() and any(self.checkout.iterdir())

    def prepare(self, *, reuse: bool) -> bool:
        """Bring the checkout to the job's commit. True if it is a new one, in which nothing has run."""
        source = self.source
        where = (source.commit, source.base, source.base_name, source.branch)
        if not reuse:
            files.remove(self.checkout)
            files.remove(self.home)
        files.renew(self.tmp)
        files.reclaim(self.home)
        if self.used:
            self.mend()
            self.repository.refresh(*where)
            return False
        checkout.create(self.checkout, self.site.objects, *where)
        return True

    def take_bearings(self) -> None:
        """Before a coder starts, since it may remove `.git`."""
        if self.source.branch:
            atomic.write(self._bearings, self.repository.bearings(self.source.base))

    def mend(self) -> None:
        bearings = self._bearings.read_bytes() if self._bearings.exists() else b""
        self.repository.mend(self.site.objects, self.source.commit, self.source.branch, bearings)

    def attach(self, attachments: Mapping[str, str]) -> None:
        """The folder is made anew, so no link that an agent left is followed."""
        folder = self.home / "packet"
        files.renew(folder)
        for name, text in attachments.items():
            if not (path := files.within(folder, name)):
                raise BadInput(f"The attachment {name!r} needs a name inside the packet's folder.")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", errors="replace")

    @contextmanager
    def open(
        self, *, readable: Sequence[Path] = (), env: Mapping[str, str] | None = None, **options: Any
    ) -> Iterator[Box]:
        """A sandbox over this workspace. The options are those of `Spec`."""
        granted = [Path(path).expanduser() for path in self.source.project.readable]
        mark = {} if self.source.sandboxed else {strays.MARK: str(self.root)}
        spec = Spec(
            self.root,
            enabled=self.source.sandboxed,
            readable=(self.site.objects, *granted, *readable),
            hidden=self.site.hidden,
            env={**(env or {}), **mark},
            **options,
        )
        with open_box(spec) as box:
            try:
                yield box
            finally:
                self.refused_hosts += [host for host in box.refused_hosts if host not in self.refused_hosts]

    def sweep(self) -> None:
        """End whatever the last command left running. A sandbox does that by itself."""
        if not self.source.sandboxed:
            strays.sweep(str(self.root))

    @cached_property
    def repository(self) -> checkout.Checkout:
        return checkout.Checkout(self._bare.bare_argv)

    def git(self, *args: str) -> bytes:
        """Git in the sandbox, since the checkout's config may be an agent's."""
        git = Git(lambda words: self._bare.bare_argv([*GIT, *words]), isolated_environment())
        return git.run(*args)[1]

    def paths(self, *args: str) -> list[str]:
        """The names that `git ls-files` lists."""
        return [os.fsdecode(name) for name in self.git("ls-files", "-z", *args).split(b"\0") if name]

    def export(self) -> None:
        self.repository.export(self.site.output / BUNDLE, known=(self.source.commit, self.source.base))

    @cached_property
    def _bare(self) -> Box:
        return self._stack.enter_context(self.open())


def salvage(source: Source, site: Site) -> None:
    """Export what a leftover checkout holds to `work.bundle`. If this raises, the workspace must stay."""
    with Workspace(source, site) as workspace:
        if workspace.used:
            workspace.mend()
            workspace.export()


def discard(home: Home, holder: str, save: Callable[[], None] | None = None) -> None:
    """Remove a workspace that nobody is in. If `save` raises, it stays."""
    with held(home.lock(holder), wait=False) as free:
        if not free:
            return
        if save:
            save()
        # Renamed first, so that a kill never leaves half a checkout to be taken for a whole one.
        files.remove(trash := home.workspace(f"R-{holder}.removed"))
        if home.workspace(holder).exists():
            files.remove(home.workspace(holder).rename(trash))
        home.lock(holder).unlink()
