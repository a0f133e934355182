"""Reading the clone's objects through GitPython, whose long-lived `cat-file` answers without a process start."""

import os
import threading
from pathlib import Path
from typing import Any

import git

from factory.git.process import isolated_environment


class _IsolatedGit(git.Git):
    """GitPython can add to the environment but not drop from it, and GIT_DIR would aim it at another repository."""

    def execute(self, command: Any, *args: Any, **options: Any) -> Any:
        settings = [f"{name}={value}" for name, value in isolated_environment().items()]
        return super().execute(["env", "-i", *settings, "GIT_DIR=.", *command], *args, **options)


class Objects:
    def __init__(self, repository: Path) -> None:
        self._git = _IsolatedGit(repository)
        self._turn = threading.Lock()

    def blob(self, name: str, limit: int) -> bytes | None:
        """A blob's content, or None if it is missing, no blob, or larger than `limit`."""
        with self._turn:
            try:
                _, kind, size = self._git.get_object_header(name)
            except ValueError:
                return None
            return self._git.get_object_data(name)[3] if os.fsdecode(kind) == "blob" and size <= limit else None
