"""Real commits at invented times, written by one `git fast-import` for the whole history."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from factory.domain.project import Base
from factory.git.clone import Clone
from factory.git.process import GIT, GitError, isolated_environment
from factory.host.author import EMAIL, NAME

MAIN = "refs/heads/main"
_DRAFT = "refs/factory/history"


class Repository:
    def __init__(self, clone: Path, origin: Path, files: Mapping[str, str], at: float) -> None:
        self._clone, self._origin = Clone(clone), origin
        argv = [*GIT, f"--git-dir={clone}", "fast-import", "--quiet", "--force"]
        self._git = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=isolated_environment())
        self._marks: dict[str, int] = {}
        self.base = self.commit(at, "Start an invented project", files)

    def commit(self, at: float, message: str, files: Mapping[str, str], *parents: str) -> Base:
        """The first parent's tree, with these files replaced."""
        mark = len(self._marks) + 1
        lines = [f"commit {_DRAFT}", f"mark :{mark}", f"committer {NAME} <{EMAIL}> {at:.0f} +0000", _data(message)]
        lines += [f"{word} :{self._marks[parent]}" for word, parent in zip(("from", "merge"), parents, strict=False)]
        lines += [f"M 100644 inline {path}\n{_data(text)}" for path, text in files.items()]
        commit, tree = self._ask(*lines, "", f"get-mark :{mark}"), self._ask(f'ls :{mark} ""').split()[2]
        self._marks.setdefault(commit, mark)
        return Base("main", commit, tree)

    def close(self, branches: Mapping[str, str]) -> None:
        """Leaves the clone with these branches, and the project's own repository with the base."""
        self._git.communicate()
        if self._git.returncode:
            raise GitError("git fast-import could not write the invented history.")
        for branch, commit in branches.items():
            self._clone.set_branch(branch, commit)
        self._clone.keep(_DRAFT, self.base.commit)
        origin = Clone(self._origin)
        origin.git("fetch", "--quiet", str(self._clone.path), f"{_DRAFT}:{MAIN}")
        origin.git("symbolic-ref", "HEAD", MAIN)

    def _ask(self, *lines: str) -> str:
        assert self._git.stdin and self._git.stdout
        self._git.stdin.write("\n".join((*lines, "")).encode())
        self._git.stdin.flush()
        return self._git.stdout.readline().decode().strip()


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}"
