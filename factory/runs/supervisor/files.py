"""Touching, from outside the sandbox, folders in which an agent may have left links."""

import os
import shutil
import stat
import subprocess
from collections.abc import Sequence
from pathlib import Path, PurePath

from factory.domain.errors import FactoryError
from factory.domain.text import shorten


def remove(path: Path) -> None:
    """Remove whatever is there, read-only folders included. A link goes, and its target stays."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Unlike rmtree, these cope with any depth. Neither follows a link that it meets.
        _run(["chmod", "-R", "u+rwX", str(path.absolute())], check=False)
        _run(["rm", "-rf", str(path.absolute())])


def renew(folder: Path) -> None:
    remove(folder)
    folder.mkdir(parents=True)


def reclaim(folder: Path) -> None:
    """Undo an agent's `chmod` of a folder that the factory must write in."""
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(folder.stat().st_mode | stat.S_IRWXU)


def within(root: Path, name: str) -> Path | None:
    """The path of `name` under `root`; None if the way there leaves `root` or goes through a link."""
    parts = PurePath(name).parts
    if not parts or parts[0].startswith("/") or ".." in parts:
        return None
    path = root.resolve().joinpath(*parts)
    return path if os.path.realpath(path.parent) == str(path.parent) else None


def copy(sources: Sequence[Path], to: Path) -> None:
    """As `cp -a`: links stay links, times are kept, and blocks are shared where the file system can."""
    if sources:
        to.parent.mkdir(parents=True, exist_ok=True)
        _run(["cp", "-a", "--", *map(str, sources), str(to)])


def _run(argv: list[str], check: bool = True) -> None:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if check and done.returncode:
        cause = shorten(" ".join(done.stderr.split()), 400)
        raise FactoryError(f"{cause}. Check that folder's permissions and the free space on its disk.")
