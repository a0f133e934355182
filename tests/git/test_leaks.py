"""Merges are where a scan of a change's history can miss a secret, or blame the coder for one of the base's."""

import pytest

from factory.git import leaks
from tests.support.repos import commit, git, head

TOKEN = "ghp_" + "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Ry0Psq7Zk2"


@pytest.fixture
def merge(repo):
    """On the branch `work`, merge a branch that adds `theirs`, and write `resolution` into the merge commit itself."""

    def merge(branch, theirs, resolution):
        git(repo, "switch", "-qc", "work")
        commit(repo, {"ours.txt": "ours\n"})
        git(repo, "switch", "-qC", branch, "main")
        commit(repo, theirs)
        git(repo, "switch", "-q", "work")
        git(repo, "merge", "-q", "--no-commit", branch)
        commit(repo, resolution)
        assert head(repo, "HEAD^2") == head(repo, branch)

    return merge


@pytest.fixture
def found(repo, clone):
    def found():
        base, tip = clone.fetch_branch(repo, "main"), clone.fetch_branch(repo, "work")
        return [(secret.path, secret.line) for secret in leaks.find(clone, clone.fork(base, tip), tip, [])]

    return found


def test_a_secret_that_only_a_merge_commit_ever_held_is_found(repo, merge, found):
    merge("main", {"theirs.txt": "theirs\n"}, {"a.txt": f"a\n{TOKEN}\n"})
    commit(repo, {"a.txt": "a\n"})
    assert found() == [("a.txt", 2)]


def test_a_secret_on_a_side_branch_is_found_though_the_merge_drops_it(merge, found):
    merge("side", {"key.txt": TOKEN}, {"key.txt": None})
    assert found() == [("key.txt", 1)]


def test_a_secret_that_a_merge_brings_from_the_base_is_not_the_changes(merge, found):
    merge("main", {"key.txt": TOKEN}, {})
    assert found() == []
