"""What installers and test runners leave in a checkout whose project has not told git to ignore it.

A coder's `git add -A` would commit it, and without that the coder would be told that it has not finished. The list is
narrow, since what git ignores is also not saved. The rest is learnt, from what the check leaves on the base.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from factory.host import atomic
from factory.runs.supervisor.workspace import Workspace

_LEARNT = "litter"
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
        left = workspace.paths("--others", "--directory", "--no-empty-directory", "--exclude-standard")
        (cache := workspace.site.cache).mkdir(parents=True, exist_ok=True)
        atomic.write(cache / _LEARNT, os.fsencode("\0".join(left)))


def patterns(tracked: Collection[str], cache: Path) -> Iterator[str]:
    """As in `.gitignore`, for a commit with these files."""
    yield from _ANYWHERE
    if (learnt := cache / _LEARNT).exists():
        yield from map(_pattern, filter(None, os.fsdecode(learnt.read_bytes()).split("\0")))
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
