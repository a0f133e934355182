"""What installers and test runners leave in a checkout whose project has not told git to ignore it.

A coder's `git add -A` would commit it, and without that the coder would be told that it has not finished. The list is
narrow, since what git ignores is also not saved. The rest is learnt, from what the check leaves on the base.
A folder that is ignored on such evidence may come to hold real work, so the coder is told of any other file in it.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from factory.host import atomic
from factory.runs.supervisor.workspace import Workspace

MAX_NAMED = 10
"""A new folder in which the check leaves more files is ignored whole."""

_LEARNT, _SEEN = "litter", "litter-seen"
"""What to ignore, and each file that the check left."""
_RANDOM = re.compile(r"\d|(^|/)tmp[^/]{6}")
"""A name that may be another next time: a hash, a time, a process id, or one from `mktemp`."""
_OUTPUT = re.compile(r"(^|/)(_?build|dist|out|obj|target|htmlcov|\.?[\w-]*cache)/$")
"""A folder whose files follow the source's, so that they have other names after a change."""
_ANYWHERE = ("__pycache__/", "*.egg-info/", ".pytest_cache/", ".coverage", ".nyc_output/")
_REWRITTEN = re.compile(r"(^|/)(__pycache__/|[^/]+\.egg-info/|\.pytest_cache/|\.nyc_output/|\.coverage$)")
_BESIDE = {
    "Cargo.toml": ("target/", "Cargo.lock"),
    "package.json": ("node_modules/", "package-lock.json"),
    ".nycrc": ("coverage/",),
    "pom.xml": ("target/",),
    "pyproject.toml": ("uv.lock",),
}
"""A manifest that is committed without its lock file shows that the project does not keep one."""


def learn(workspace: Workspace) -> None:
    """After a check. Only a base commit teaches, so that no change can hide files in another's checkout."""
    if workspace.source.commit == workspace.source.base:
        left = workspace.paths("--others", "--exclude-standard")
        learnt = []
        for top in workspace.paths("--others", "--directory", "--no-empty-directory", "--exclude-standard"):
            inside = [name.removeprefix(top) for name in left if name.startswith(top)] if top.endswith("/") else [""]
            whole = _OUTPUT.search(top) or len(inside) > MAX_NAMED or any(map(_RANDOM.search, inside))
            learnt += [top] if whole else [top + name for name in inside]
        (cache := workspace.site.cache).mkdir(parents=True, exist_ok=True)
        write_names(cache / _SEEN, _unaccounted(workspace))
        write_names(cache / _LEARNT, learnt)


def patterns(tracked: Collection[str], cache: Path) -> Iterator[str]:
    """As in `.gitignore`, for a commit with these files."""
    yield from _customary(tracked)
    yield from map(_pattern, read_names(cache / _LEARNT))


def unknown(workspace: Workspace) -> list[str]:
    """Untracked files that are not litter by the project's word, by custom or by name. Likely work comes first."""
    seen = set(read_names(workspace.site.cache / _SEEN))
    others = (name for name in _unaccounted(workspace) if name not in seen)
    return sorted(others, key=lambda name: bool(_RANDOM.search(name)))


def _unaccounted(workspace: Workspace) -> list[str]:
    customary = [f"--exclude={pattern}" for pattern in _customary(workspace.paths())]
    return workspace.paths("--others", "--exclude-per-directory=.gitignore", *customary)


def read_names(file: Path) -> list[str]:
    return [os.fsdecode(name) for name in file.read_bytes().split(b"\0") if name] if file.exists() else []


def write_names(file: Path, names: Iterable[str]) -> None:
    atomic.write(file, os.fsencode("\0".join(names)))


def _customary(tracked: Collection[str]) -> Iterator[str]:
    yield from _ANYWHERE
    vendors = any("node_modules/" in path for path in tracked)
    for path in tracked:
        name = path.rpartition("/")[2]
        for made in _BESIDE.get(name, ()):
            if not (vendors and made == "node_modules/"):
                yield _pattern(path.removesuffix(name) + made)


def _pattern(path: str) -> str:
    return "/" + re.sub(r"[\\*?\[ \r\n]", "?", path)


def tracked(paths: Iterable[str]) -> list[str]:
    """Litter that was committed once, and that every install or test run rewrites."""
    return list(filter(_REWRITTEN.search, paths))
