"""Sending commits from one of the factory's clones to another, as a bundle of only the objects that it lacks."""

import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO

from factory.git import bundle as bundles
from factory.git.attachments import SUBMODULES
from factory.git.clone import Clone

SENT = "refs/factory/sent/"


def tips(clone: Clone) -> set[str]:
    """Commits that the clone has been sent, each with all of its history."""
    return set(clone.refs(SENT, SUBMODULES).values())


def pack(clone: Clone, commits: Mapping[str, str], theirs: Collection[str], bundle: IO[bytes]) -> None:
    """Bundle the commits under these names, with the submodules, for a clone that has those tips."""
    refs = {SENT + name: commit for name, commit in commits.items()} | clone.refs(SUBMODULES)
    answers = clone.git("cat-file", "--batch-check=^%(objectname)", stdin="".join(f"{t}\n" for t in theirs).encode())
    shared = [line for line in answers.splitlines() if line.startswith("^")]
    revisions = "".join(f"{revision}\n" for revision in (*refs.values(), *shared)).encode()
    bundle.write(bundles.header(refs))
    options = ("--quiet", "--revs", "--thin", "--stdout", "--delta-base-offset")
    with clone.git.start("pack-objects", *options, stdin=revisions) as (_, objects):
        shutil.copyfileobj(objects, bundle)


def unpack(clone: Clone, bundle: Path, shallow: Collection[str]) -> None:
    """The sender is trusted, so old objects that today's git would call malformed come through."""
    if shallow:
        clone.cut_history(shallow)
    with bundle.open("rb", buffering=0) as file:
        refs = bundles.read_header(file, most=sys.maxsize)
        clone.git("index-pack", "--stdin", "--fix-thin", stdin=file)
    clone.update(refs)
    clone.consolidate()
