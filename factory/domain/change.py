"""A task's commit, and what code can tell about it without running it."""

from factory.domain.record import Record

MAX_PATHS = 1000


class Secret(Record, frozen=True):
    """Something that looks like a credential. The value itself is never stored."""

    path: str
    line: int
    kind: str
    fingerprint: str


class Change(Record, frozen=True):
    commit: str
    tree: str
    fork: str
    """The newest commit that the change shares with the base."""
    paths: tuple[str, ...] = ()
    """What differs from the fork, both names of a rename included; the first MAX_PATHS of them."""
    files: int = 0
    lines: int = 0
    """Lines added and removed, lock files aside."""
    check: str | None = None
    """The project's check at the time."""
    check_edits: tuple[str, ...] = ()
    """The parts of that check's own definition that the change touches, such as `package.json: scripts.test`."""
    test_edits: tuple[str, ...] = ()
    """Tests that were deleted, skipped or edited, a sentence each."""
    markers: tuple[str, ...] = ()
    """Files to which the change adds conflict markers."""
    secrets: tuple[Secret, ...] = ()
    fork_tree: str = ""
    outside_lfs: tuple[str, ...] = ()
    """Files that belong in Git LFS, and that the change holds as ordinary blobs."""
    revives: str | None = None
    """A commit that the base had while the task was built, and has since lost, which the change would bring back."""

    @property
    def lists_every_path(self) -> bool:
        return len(self.paths) < MAX_PATHS
