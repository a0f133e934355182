"""What the machine has left, as far as this process's cgroups let it be used."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from factory.domain.machine import Machine

_MEMORY_FILES = (
    # The limit, the usage, and the key in memory.stat of the page cache that the kernel would give back.
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.high", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def measure(folder: Path, *, root: Path = Path("/")) -> Machine:
    """Memory, load, and the disk that holds `folder`. The cgroup files are read under `root`."""
    groups = list(_cgroups(root))
    memory = [psutil.virtual_memory().available, *(room for group in groups for room in _memory_left(group))]
    # The load average counts the whole machine's processes, so it is set against the whole machine's cores.
    load = psutil.getloadavg()[0] / (os.cpu_count() or 1)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    return Machine(
        free_memory=max(0, min(memory)),
        load=max([load, *(strain for group in groups for strain in _strain(group))]),
        free_disk=psutil.disk_usage(str(existing)).free,
    )


def _cgroups(root: Path) -> Iterator[Path]:
    """Our cgroups and their ancestors, whose limits bind us too. In a container only the topmost may exist."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):  # Version 2 has one tree, with no name.
                group = Path(name.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / path for path in (group, *group.parents))


def _memory_left(group: Path) -> Iterator[int]:
    for limit, usage, cache in _MEMORY_FILES:
        with suppress(OSError, ValueError):  # The other version's file, or "max".
            room = int((group / limit).read_text()) - int((group / usage).read_text())
            stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
            yield room + int(stat.get(cache, 0))


def _strain(group: Path) -> Iterator[float]:
    """The load of a cgroup with a CPU quota, which starves while the machine's load average looks idle.

    Work that stalls for a share s of the time wants 1 / (1 - s) times what it gets. That is scaled by 2s while s
    is under a half, so that a group which never stalls reads 0.
    """
    with suppress(OSError, ValueError, IndexError):
        if not (group / "cpu.max").read_text().startswith("max"):
            stalled = float((group / "cpu.pressure").read_text().split()[1].removeprefix("avg10=")) / 100
            yield min(1, 2 * stalled) / max(1 - stalled, 0.01)
