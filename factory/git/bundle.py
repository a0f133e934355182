"""The header of a git bundle (gitformat-bundle): the refs that precede its pack.

It is handled here because `git bundle` can only name refs that exist, which would disturb a checkout, and
because git before 2.46 imports a bundle without checking its objects.
"""

import os
import re
from collections.abc import Mapping
from typing import IO

from factory.git.process import GitError

MAX_BYTES = 1 << 30
MAX_REFS = 1000

_SIGNATURE = b"# v2 git bundle\n"
_REF = re.compile(rb"([0-9a-f]{40}) (HEAD|refs/[^\0\n]+)\n")


def header(refs: Mapping[str, str]) -> bytes:
    return _SIGNATURE + os.fsencode("".join(f"{target} {name}\n" for name, target in refs.items())) + b"\n"


def read_header(file: IO[bytes], most: int = MAX_REFS) -> dict[str, str]:
    """The refs of an untrusted bundle. The file is left at the start of the pack."""
    if file.readline(len(_SIGNATURE)) != _SIGNATURE:
        raise GitError("The run's work is not a git bundle.")
    refs: dict[str, str] = {}
    for _ in range(most + 1):
        line = file.readline(4096)
        if line == b"\n":
            return refs
        if match := _REF.fullmatch(line):
            refs[os.fsdecode(match[2])] = match[1].decode()
        elif not line.startswith(b"-"):  # A prerequisite, which indexing the pack checks anyway.
            raise GitError("The run's bundle has a malformed header.")
    raise GitError(f"The run's work has more than {most} branches, tags and stashes. Delete some in its checkout.")
