"""What a relay and its worker send each other, by the name of each file."""

import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

import factory
from factory.assets import ASSETS
from factory.domain.config import RuntimeConfig
from factory.domain.record import Record
from factory.runs.jobs import Commit, Job

LEASE = 90
"""Seconds without a word from the other side after which either gives the run up."""

INBOX = "in"
PARCEL = "parcel.tar"
"""The assignment, the objects, the LFS files that the worker lacks, and the project's `copy` files."""
ASSIGNMENT, OBJECTS, LFS, COPIES = "assignment.json", "objects.bundle", "lfs", "copies"
INSPECTION = "inspection.json"
MESSAGE = "message-{}"
PULSE = "pulse"

OUTBOX = "out"
"""It is the supervisor's own output folder, so the transcript, the progress and the work are there too."""
GREETING, DENIALS, REPORT = "greeting.json", "denials.jsonl", "report.json"
SALVAGE = "{}.bundle"


class Greeting(Record, frozen=True):
    """What a worker is, and what it already has of the project."""

    release: str
    tips: frozenset[Commit] = frozenset()
    lfs: frozenset[str] = frozenset()
    workspaces: frozenset[Annotated[str, Meta(pattern=r"^[GTR]-[\w.-]{1,200}\Z")]] = frozenset()


class Assignment(Record, frozen=True):
    job: Job
    holder: str
    shallow: tuple[str, ...]
    """The commits at which the project's history is cut."""
    leftovers: dict[str, str | None]
    """Workspaces that nothing needs any more. A task's comes with its commit: what it holds beyond that is saved."""
    hidden: tuple[str, ...]
    """The coordinator's home and the owner's repositories. The worker may be the same machine."""

    def with_repo(self, repo: str) -> Self:
        source = self.job.source
        source = replace(source, project=replace(source.project, repo=repo))
        return replace(self, job=replace(self.job, source=source))


class Inspection(Record, frozen=True):
    """In place of a parcel: could this worker start these runtimes?"""

    runtimes: tuple[RuntimeConfig, ...]
    sandboxed: bool


class Denial(Record, frozen=True):
    tool: str
    call: str
    reason: str


def release() -> str:
    """The version, and a digest of the code. Every commit of main is a release, and the guard is part of it."""
    package, digest = Path(factory.__file__).parent, hashlib.sha256()
    code = [path for path in package.rglob("*.py") if "_assets" not in path.relative_to(package).parts]
    for path in (*sorted(code), *sorted(ASSETS.glob("roles/**/*.toml")), *sorted(ASSETS.glob("hooks/*.py"))):
        digest.update(path.read_bytes())
    return f"{version('gated-factory')}+{digest.hexdigest()[:8]}"
