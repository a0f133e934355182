"""Secrets in what a change would bring to the base: its files, and also its history, which lands with it."""

from collections.abc import Iterator, Sequence

from factory.domain.change import Secret
from factory.git.change import added_lines
from factory.git.clone import Clone
from factory.git.process import decode
from factory.host.secrets import scan

MAX_SECRETS = 100


def find(clone: Clone, fork: str, commit: str, known: Sequence[str]) -> tuple[Secret, ...]:
    found = {secret.fingerprint: secret for secret in scan(_messages(clone, fork, commit), known)}
    for new, *olds in dict.fromkeys([(commit, fork), *_steps(clone, fork, commit)]):
        # What a merge has from either parent is that parent's: the base's own, or found in its turn.
        first, *others = (scan(added_lines(clone, old, new), known) for old in olds or [clone.empty_root()])
        for secret in first:
            if all(secret.fingerprint in (each.fingerprint for each in other) for other in others):
                found.setdefault(secret.fingerprint, secret)
    return tuple(found.values())[:MAX_SECRETS]


def _steps(clone: Clone, fork: str, commit: str) -> Iterator[tuple[str, ...]]:
    """Each commit, followed by its parents."""
    return (tuple(line.split()) for line in clone.git("rev-list", "--parents", f"{fork}..{commit}", "--").splitlines())


def _messages(clone: Clone, fork: str, commit: str) -> Iterator[tuple[str, int, str]]:
    for message in clone.git.records("log", "-z", "--format=%B", f"{fork}..{commit}", "--"):
        for number, line in enumerate(decode(message).splitlines(), 1):
            yield "a commit message", number, line
