"""The factory's home, and the place of everything in it."""

import os
from pathlib import Path
from typing import NamedTuple

from factory.domain.errors import BadInput


class Home(NamedTuple):
    root: Path

    @classmethod
    def locate(cls) -> "Home":
        data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
        named = Path(os.environ.get("FACTORY_HOME") or data / "factory")
        try:
            return cls(named.expanduser().resolve())
        except RuntimeError:  # There is no such user, or the links form a loop.
            raise BadInput(f"The factory's home, {named}, leads nowhere. Set FACTORY_HOME to a folder.") from None

    def create(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root.chmod(0o700)

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def database(self) -> Path:
        return self.root / "factory.db"

    @property
    def is_up(self) -> bool:
        """Whether systemd drives this factory. `factory up` leaves the mark, and `factory down` removes it."""
        return (self.root / "up").exists()

    def clone(self, project: str) -> Path:
        return self.root / "clones" / f"{project}.git"

    def cache(self, project: str) -> Path:
        return self.root / "cache" / project

    def workspace(self, holder: str) -> Path:
        """A checkout and a private home: a task's for its coder, a goal's for its boss, otherwise one run's."""
        return self.root / "work" / holder

    def run(self, run: str) -> Path:
        """A run's own files: its packet, its transcript or output, its progress."""
        return self.root / "runs" / run

    @property
    def workspaces(self) -> list[str]:
        return [entry.name for entry in (self.root / "work").glob("[GTR]-*")]

    def lock(self, name: str) -> Path:
        return self.root / "locks" / name
