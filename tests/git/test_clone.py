import subprocess
import sys

import pytest

from factory.domain.errors import BadInput, Conflict
from factory.git import bundle, checkout
from factory.git import clone as clone_module
from factory.git.clone import Clone
from factory.git.process import Git, GitError
from tests.support.repos import commit, git, head, write


@pytest.fixture
def base(repo, clone):
    return clone.fetch_branch(repo, "main")


def test_twenty_processes_create_one_clone_and_their_checkouts_at_once(tmp_path, repo):
    program = """
import os, sys
from pathlib import Path
from factory.git import checkout, clone
for n in range(20):
    if os.fork() == 0:
        shared = clone.Clone(Path(sys.argv[1], "shared.git"))
        base = shared.fetch_branch(sys.argv[2], "main")
        shared.set_branch(f"factory/t-{n}", base)
        checkout.create(Path(sys.argv[1], f"work-{n}"), shared.objects, base, base, "main", f"factory/t-{n}")
        os._exit(0)
sys.exit(any([os.wait()[1] for _ in range(20)]))
"""
    subprocess.run([sys.executable, "-c", program, tmp_path, repo], check=True)
    assert len(Clone(tmp_path / "shared.git").refs("refs/heads")) == len(list(tmp_path.glob("work-*/a.txt"))) == 20


def test_what_a_kill_leaves_behind_blocks_nothing(tmp_path, repo):
    write(tmp_path, {".shop.git.draft/config.lock": ""})
    clone = Clone(tmp_path / "shop.git")
    write(clone.path, {"refs/factory/fetched.lock": "", "shallow.lock": "", "refs/heads/factory/t-0001.lock": ""})
    clone.set_branch("factory/t-0001", clone.fetch_branch(repo, "main"))
    assert head(clone.path, "factory/t-0001") == head(repo)


def test_a_merge_is_one_commit_by_the_factory_whatever_the_owners_environment(
    hostile_environment, base, clone, propose
):
    left, right = propose(base, {"a.txt": "left\n"}), propose(base, {"b.txt": "right\n"})
    merged = clone.merge(left, right, "Merge T-0001\n\nWhy.\n\nFactory-Task: T-0001\nRun: 1\nRun: 2")
    clone.keep("candidate", merged)

    newest, *older = clone.first_parents(merged)
    trailers = {"Factory-Task": "T-0001", "Run": "1\n2"}
    assert newest == (merged, (left, right), clone.tree(merged), trailers, "Merge T-0001")
    assert [each.commit for each in older] == [left, base]
    assert (clone.read(merged, "a.txt"), clone.read(merged, "b.txt")) == ("left\n", "right\n")
    assert git(clone.path, "log", "-1", "--format=%an <%ae>", "refs/factory/candidate") == "Factory <factory@localhost>"
    assert clone.fork(left, right) == base
    assert clone.contains(right, merged) and not clone.contains(merged, right) and not clone.contains("1" * 40, merged)
    assert not hostile_environment.exists()


def test_a_conflict_names_its_paths_and_an_unknown_commit_is_no_conflict(base, clone, propose):
    left = propose(base, {"a.txt": "left\n", "é b": "1\n", ".gitattributes": "* merge=union\n"})
    with pytest.raises(Conflict) as conflict:
        clone.merge(left, propose(base, {"a.txt": "right\n", "é b": "2\n"}), "Merge")
    assert conflict.value.paths == ("a.txt", "é b")
    with pytest.raises(GitError):
        clone.merge(left, "1" * 40, "Merge")


def test_a_revert_undoes_one_merge_and_keeps_what_came_later(base, clone, propose):
    merged = clone.merge(base, propose(base, {"a.txt": "bad\n", "new": "x\n"}), "Merge")
    later = propose(merged, {"b.txt": "later\n"})
    reverted = clone.revert(later, merged, "Revert")
    assert [clone.read(reverted, path) for path in ("a.txt", "b.txt", "new")] == ["a\n", "later\n", None]
    assert next(clone.first_parents(reverted)).parents == (later,)
    with pytest.raises(Conflict):
        clone.revert(propose(merged, {"a.txt": "worse\n"}), merged, "Revert")


def test_reading_follows_symlinks_only_within_the_tree(repo, clone):
    for name, target in {
        "CLAUDE.md": "docs/AGENTS.md",
        "out": str(repo / "a.txt"),
        "up": "../x",
        "loop": "loop",
    }.items():
        (repo / name).symlink_to(target)
    commit(repo, {"docs/AGENTS.md": "Be kind.\n"})
    tip = clone.fetch_branch(repo, "main")
    assert clone.read(tip, "CLAUDE.md") == "Be kind.\n"
    assert clone.read(tip, "CLAUDE.md", limit=2) == "Be\n[cut after 2 bytes]\n"
    assert [clone.read(tip, path) for path in ("out", "up", "loop", "docs", "nothing", "../x")] == [None] * 6
    assert "docs/AGENTS.md" in clone.files(tip)


def test_a_diff_is_bounded_and_cannot_be_hidden(base, clone, propose):
    tip = propose(
        base, {".gitattributes": "* -diff\n", "a.txt": "seen\n", "b.js": "/*\0*/ run()\n", "z": "z\n" * 99999}
    )
    diff = clone.diff(base, tip, limit=2000)
    assert "+seen" in diff and "run()" in diff and diff.endswith("[cut after 2000 bytes]\n") and len(diff) < 2100
    assert "4 files changed" in clone.diffstat(base, tip)


@pytest.mark.parametrize("branch", ["absent", "a:b", "*"])
def test_fetching_a_branch_that_is_not_there_is_bad_input(repo, clone, branch):
    with pytest.raises(BadInput):
        clone.fetch_branch(repo, branch)


def bundle_of(path, folder, base, ref="HEAD"):
    revisions = f"{head(folder)}\n^{base}\n".encode()
    pack = subprocess.check_output(["git", "-C", folder, "pack-objects", "-q", "--revs", "--stdout"], input=revisions)
    path.write_bytes(bundle.header({ref: head(folder)}) + pack)
    return path


def test_receiving_twice_changes_nothing_and_overwrites_nothing(tmp_path, repo, base, clone):
    first = commit(repo, {"a.txt": "1\n"})
    git(repo, "bundle", "create", tmp_path / "b", "HEAD", f"^{base}")
    for _ in range(2):
        clone.receive(tmp_path / "b", "T-0001", "R-00001")
    assert clone.refs("refs/factory/saved") == {"refs/factory/saved/T-0001/R-00001/HEAD": first}
    git(repo, "reset", "--hard", base)
    second = commit(repo, {"a.txt": "2\n"})
    clone.receive(bundle_of(tmp_path / "b", repo, base), "T-0001", "R-00001")
    assert set(clone.refs("refs/factory/saved").values()) == {first, second}


@pytest.mark.parametrize("flaw", ["dot git", "ref name", "truncated", "incomplete", "too large", "not a bundle"])
def test_a_bad_bundle_is_refused(tmp_path, repo, base, clone, monkeypatch, flaw):
    parent = commit(repo, {"a.txt": "1\n"})
    commit(repo, {"b.txt": "1\n"})
    if flaw == "dot git":
        tree = git(repo, "mktree", input=f"100644 blob {head(repo, 'HEAD:a.txt')}\t.git\n")
        git(repo, "update-ref", "HEAD", git(repo, "commit-tree", tree, "-m", "Bad"))
    ref = "refs/../../../../heads/main" if flaw == "ref name" else "HEAD"
    path = bundle_of(tmp_path / "b", repo, parent if flaw == "incomplete" else base, ref)
    data = path.read_bytes()
    path.write_bytes({"truncated": data[:-30], "not a bundle": b"hello"}.get(flaw, data))
    if flaw == "too large":
        monkeypatch.setattr(bundle, "MAX_BYTES", 100)
    with pytest.raises(GitError):
        clone.receive(path, "T-0001", "R-00001")
    assert list(clone.refs("refs")) == ["refs/factory/fetched"]


def test_packs_are_consolidated_without_dropping_an_unreferenced_object(tmp_path, repo, base, clone, monkeypatch):
    monkeypatch.setattr(clone_module, "MAX_PACKS", 2)
    unreferenced = clone.empty_root()
    for n in range(6):
        parent = head(repo)
        commit(repo, {"a.txt": f"{n}\n"})
        clone.receive(bundle_of(tmp_path / "b", repo, parent), "T-0001", f"R-{n}")
    assert len(list(clone.objects.glob("pack/*.pack"))) <= 3
    checkout.create(tmp_path / "work", clone.objects, head(repo), unreferenced, "main", None)
    assert git(tmp_path / "work", "log", "--format=%s", "main") == "Start the repository"


def test_a_command_that_hangs_is_stopped_with_its_children():
    with pytest.raises(GitError, match="stopped after"):
        Git(lambda _: ["sh", "-c", "sleep 600 & wait"], None, timeout=0.05)("fetch")
