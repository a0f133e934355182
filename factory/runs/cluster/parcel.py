"""Packing a job for one worker: what it needs, less what it says that it has."""

import io
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import msgspec

from factory.domain.run import Run
from factory.git import transfer
from factory.git.attachments import LFS_STORE
from factory.git.clone import Clone
from factory.guard.roles import load_role
from factory.runs.cluster import protocol
from factory.runs.cluster.protocol import Assignment, Greeting
from factory.runs.jobs import AgentJob, Job
from factory.runs.supervisor.setup import original

RECENT = 64
"""How many runs' commits a worker remembers having, beside the base."""


def pack(clone: Clone, run: Run, assignment: Assignment, theirs: Greeting, into: IO[bytes]) -> None:
    source, leftovers = assignment.job.source, assignment.leftovers
    nameless = assignment.with_repo("")  # A URL may hold a credential.
    commits = {"base": source.base, f"run-{run.number % RECENT}": source.commit}
    commits |= {f"leftover-{index}": commit for index, commit in enumerate(leftovers.values()) if commit}
    with tarfile.open(fileobj=into, mode="w") as parcel, tempfile.TemporaryFile(dir=clone.path) as bundle:
        transfer.pack(clone, commits, theirs.tips, bundle)
        _add(parcel, protocol.OBJECTS, bundle)
        _add(parcel, protocol.ASSIGNMENT, io.BytesIO(msgspec.json.encode(nameless)))
        for name, path in _files(clone, assignment.job, theirs).items():
            parcel.add(path, name)


def _files(clone: Clone, job: Job, theirs: Greeting) -> Mapping[str, Path]:
    stored = (path for path in (clone.objects / LFS_STORE).glob("*") if path.name != "draft")
    files = {f"{protocol.LFS}/{path.name}": path for path in stored if path.name not in theirs.lfs}
    if not (isinstance(job, AgentJob) and load_role(job.packet.role).access == "read"):
        project = job.source.project
        files |= {f"{protocol.COPIES}/{name}": original(project.repo, name) for name in project.copy}
    return files


def _add(parcel: tarfile.TarFile, name: str, file: IO[bytes]) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = file.seek(0, io.SEEK_END)
    file.seek(0)
    parcel.addfile(entry, file)
