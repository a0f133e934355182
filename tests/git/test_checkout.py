import hashlib
import os
import shutil
import subprocess
import sys

import pytest

from factory.git import checkout
from factory.git.process import GitError
from tests.support.repos import commit, git, head, make_repo, write

BRANCH = "factory/t-0001"


@pytest.fixture
def base(repo, clone):
    return clone.fetch_branch(repo, "main")


@pytest.fixture
def save(tmp_path, clone):
    """Export and receive, and return the saved refs by their short names."""

    def save(work, *known):
        assert work.export(tmp_path / "bundle", known)
        clone.receive(tmp_path / "bundle", "T-0001", "R-00001")
        return {ref.partition("R-00001/")[2]: to for ref, to in clone.refs("refs/factory/saved").items()}

    return save


def test_supervisors_and_forges_do_not_import_gitpython():
    program = "import sys, factory.git.checkout, factory.forges; sys.exit('git' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_new_checkout_is_clean_and_has_nothing_to_export(hostile_environment, tmp_path, base, clone, open_checkout):
    folder, work = open_checkout(base)
    assert work.state() == (base, clone.tree(base), ())
    assert git(folder, "branch", "--show-current") == BRANCH
    assert not work.export(tmp_path / "bundle", [base])
    assert not list(tmp_path.glob("bundle*")) and not hostile_environment.exists()


def test_a_checkout_that_fails_leaves_nothing(tmp_path, base, clone):
    with pytest.raises(GitError):
        checkout.create(tmp_path / "work" / "checkout", clone.objects, "1" * 40, base, "main", None)
    assert not list((tmp_path / "work").iterdir())


def test_two_checkouts_do_not_share_a_stash(base, open_checkout):
    (one, _), (other, _) = open_checkout(base), open_checkout(base, "t-0002")
    write(one, {"a.txt": "mine\n"})
    git(one, "stash")
    assert git(one, "stash", "list") and not git(other, "stash", "list")


def test_an_export_holds_every_kind_of_work_and_disturbs_none(base, clone, open_checkout, save):
    folder, work = open_checkout(base)
    git(folder, "checkout", "-b", "side")
    side = commit(folder, {"side": "side\n"})
    git(folder, "tag", "-a", "v1", "-m", "One")
    git(folder, "checkout", BRANCH)
    tip = commit(folder, {"done": "done\n"})
    for n in range(2):
        write(folder, {"a.txt": f"stash {n}\n"})
        git(folder, "stash")
    write(folder, {"a.txt": "staged\n"})
    git(folder, "add", "a.txt")
    git(folder, "update-index", "--assume-unchanged", "b.txt")
    write(
        folder, {"a.txt": "edited\n", "b.txt": "hidden\n", "new é\n": "new\n", ".env": "ignored", "c [1].key": "copy"}
    )
    work.exclude(["c [1].key"])
    assert work.state().uncommitted == ("a.txt", "new é\n")
    index = (folder / ".git/index").read_bytes()

    saved = save(work, base)

    assert (saved["HEAD"], saved["heads/side"], head(clone.path, saved["tags/v1"] + "^{}")) == (tip, side, side)
    texts = [clone.read(saved[ref], "a.txt") for ref in ("stash/0", "stash/1", "work/staged", "work/uncommitted")]
    assert texts == ["stash 1\n", "stash 0\n", "staged\n", "edited\n"]
    assert clone.read(saved["work/uncommitted"], "b.txt") == "hidden\n"
    assert clone.files(saved["work/uncommitted"]) == [".gitignore", "a.txt", "b.txt", "done", "new é\n"]
    assert (folder / ".git/index").read_bytes() == index and (folder / "a.txt").read_text() == "edited\n"


def test_an_edit_that_keeps_size_and_time_is_exported(base, clone, open_checkout, save):
    folder, work = open_checkout(base)
    git(folder, "config", "core.trustctime", "false")
    os.utime(folder / "a.txt", (1e9, 1e9))
    git(folder, "update-index", "--refresh")
    write(folder, {"a.txt": "z\n"})
    for name in ("a.txt", ".git/index"):
        os.utime(folder / name, (1e9, 1e9))
    assert clone.read(save(work, base)["work/uncommitted"], "a.txt") == "z\n"


def test_the_files_of_nested_repositories_are_exported(base, clone, open_checkout, save):
    folder, work = open_checkout(base)
    make_repo(folder / "linked é", {"one": "1\n"})
    commit(folder, {})
    make_repo(folder / "loose", {"two": "2\n"})
    write(make_repo(folder / "loose" / "unborn", {}), {"three": "3\n"})
    make_repo(folder / "empty", {})
    files = clone.files(save(work, base)["work/uncommitted"])
    assert files == [".gitignore", "a.txt", "b.txt", "linked é/one", "loose/two", "loose/unborn/three"]


@pytest.mark.parametrize("operation", ["merge", "rebase"])
def test_an_export_works_in_the_middle_of(operation, repo, base, clone, open_checkout, save):
    folder, work = open_checkout(base)
    tip = commit(folder, {"a.txt": "mine\n"})
    commit(repo, {"a.txt": "theirs\n"})
    moved = clone.fetch_branch(repo, "main")
    work.refresh(base, moved, "main", BRANCH)
    write(folder, {"b.txt": "autostashed\n"})
    git(folder, operation, "--autostash", "main", check=False)
    write(folder, {"a.txt": "half resolved\n"})

    saved = save(work, moved)
    work.refresh(tip, moved, "main", BRANCH)

    assert saved[f"heads/{BRANCH}"] == tip
    assert clone.read(saved["work/uncommitted"], "a.txt") == "half resolved\n"
    assert clone.read(saved["stash/0"], "b.txt") == "autostashed\n"
    assert "UU a.txt" in git(folder, "status", "--short")


@pytest.mark.parametrize("damage", [".git/HEAD", ".git/config", ".git/index"])
def test_an_export_that_cannot_see_everything_fails(tmp_path, base, open_checkout, damage):
    folder, work = open_checkout(base)
    write(folder, {"new": "work\n", damage: "[broken"})
    with pytest.raises(GitError):
        work.export(tmp_path / "bundle", [base])
    assert not list(tmp_path.glob("bundle*"))


@pytest.mark.parametrize(
    "damage",
    [
        "rm -rf .git",
        "rm -rf .git && git init",
        "git commit -qam Lost && git branch side && rm -rf .git/objects",
        "rm -rf .git && echo 'gitdir: nowhere' >.git",
        "echo [broken | tee .git/HEAD .git/config .git/index",
        "git checkout --orphan other",
    ],
)
def test_a_broken_checkout_is_mended_onto_what_its_files_came_from(base, clone, propose, open_checkout, damage):
    folder, work = open_checkout(base)
    work.exclude([".venv"])
    bearings, moved = work.bearings(base), propose(base, {"landed": "since\n"})
    write(folder, {"a.txt": "edited\n", "new": "new\n", ".venv/python": ""})
    subprocess.run(damage, shell=True, cwd=folder, check=True)
    work.mend(clone.objects, moved, BRANCH, bearings)
    assert work.state() == (base, clone.tree(base), ("a.txt", "new"))
    assert git(folder, "branch", "--show-current") == BRANCH and git(folder, "config", "user.name")


@pytest.mark.parametrize("branch", ["main", BRANCH])
def test_the_commits_of_a_repository_made_anew_are_kept(base, clone, open_checkout, save, branch):
    folder, work = open_checkout(base)
    shutil.rmtree(folder / ".git")
    stranger = head(make_repo(folder, {"new": "new\n"}, branch))
    work.mend(clone.objects, base, BRANCH, b"")
    work.refresh(base, base, "main", BRANCH)
    assert work.state() == (base, clone.tree(base), ("new",))
    assert stranger in save(work, base).values()


def test_a_checkout_and_its_submodules_follow_a_clone_that_has_moved(tmp_path, repo, clone, open_checkout):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", make_repo(tmp_path / "library"), "lib")
    commit(repo, {})
    base = clone.fetch_branch(repo, "main")
    (old := tmp_path / "old home").symlink_to(clone.objects.parent)
    checkout.create(tmp_path / "t-0001/checkout", old / "objects", base, base, "main", BRANCH)
    folder, work = open_checkout(base)
    tip = commit(folder, {"c": "c\n"})
    write(folder, {"a.txt": "staged\n"})
    git(folder, "add", "a.txt")
    old.unlink()
    work.mend(clone.objects, base, BRANCH, b"")
    assert (head(folder), git(folder, "status", "--short")) == (tip, "M  a.txt")
    assert git(folder / "lib", "log", "--format=%s") == "Start"


def test_a_refresh_clears_locks_and_follows_a_task_that_someone_else_advanced(base, propose, open_checkout):
    folder, work = open_checkout(base)
    write(folder, {"b.txt": "unsaved\n", ".git/index.lock": "", ".git/refs/heads/main.lock": ""})
    advanced, moved = propose(base, {"a.txt": "theirs\n"}), propose(base, {"c": "c\n"})
    work.refresh(advanced, moved, "main", BRANCH)
    assert (head(folder, BRANCH), head(folder, "main"), work.state().uncommitted) == (advanced, moved, ("b.txt",))


def test_a_refresh_sets_aside_what_is_in_the_way(base, propose, open_checkout):
    folder, work = open_checkout(base)
    mine = commit(folder, {"mine": "mine\n"})
    write(folder, {"a.txt": "unsaved\n"})
    advanced = propose(base, {"a.txt": "theirs\n"})
    work.refresh(advanced, base, "main", BRANCH)
    assert head(folder) == advanced
    assert git(folder, "branch", "--contains", mine) and git(folder, "show", "stash:a.txt") == "unsaved"


def test_a_refresh_leaves_an_amended_commit_in_place(base, open_checkout):
    folder, work = open_checkout(base)
    recorded = commit(folder, {"a.txt": "first\n"})
    git(folder, "commit", "--amend", "-m", "Better")
    work.refresh(recorded, base, "main", BRANCH)
    assert git(folder, "log", "-1", "--format=%s") == "Better"


def test_a_refresh_keeps_commits_made_on_the_base_branch(base, propose, open_checkout):
    folder, work = open_checkout(base)
    git(folder, "checkout", "main")
    mine, moved = commit(folder, {"mine": "mine\n"}), propose(base, {"c": "c\n"})
    work.refresh(base, moved, "main", BRANCH)
    assert (head(folder), head(folder, BRANCH), head(folder, "main")) == (mine, mine, moved)


def test_a_base_called_factory_lives_beside_the_tasks_branch(tmp_path, base, clone, propose, open_checkout):
    checkout.create(tmp_path / "t-0001/checkout", clone.objects, base, base, "factory", BRANCH)
    folder, work = open_checkout(base)
    assert head(folder, "factory") == base
    moved = propose(base, {"c": "c\n"})
    work.refresh(base, moved, "factory", BRANCH)
    git(folder, "merge", "factory")
    assert head(folder, BRANCH) == moved


def test_a_detached_checkout_follows_the_base(base, propose, open_checkout):
    folder, work = open_checkout(base)
    git(folder, "checkout", "--detach")
    moved = propose(base, {"c": "c\n"})
    work.refresh(moved, moved, "main", None)
    assert head(folder) == moved and (folder / "c").exists()


def test_disarming_removes_config_and_hooks_without_following_symlinks(tmp_path, repo, base, open_checkout):
    folder, _ = open_checkout(base)
    nested = make_repo(folder / "nested")
    git(nested, "config", "core.fsmonitor", "agents-program")
    write(folder, {"other/.git": f"gitdir: {repo}/.git\n", ".git/rebase-merge/git-rebase-todo": "exec x\npick y\n"})
    write(tmp_path, {"outside/config": "the owner's"})
    (folder / ".git/config").unlink()
    (folder / ".git/config").symlink_to(tmp_path / "outside/config")
    (folder / ".git/hooks").symlink_to(tmp_path / "outside")

    checkout.disarm(folder)

    assert (tmp_path / "outside/config").read_text() == "the owner's"
    assert not any(path.exists() for path in (folder / ".git/hooks", nested / ".git/hooks", folder / "other/.git"))
    assert "agents-program" not in git(nested, "config", "--list") and head(folder) == base
    assert (folder / ".git/rebase-merge/git-rebase-todo").read_text() == "pick y\n"


def test_a_shallow_repository_works(tmp_path, repo, clone, open_checkout, save):
    commit(repo, {"a.txt": "second\n"})
    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "shallow")
    base = clone.fetch_branch(tmp_path / "shallow", "main")
    folder, work = open_checkout(base)
    tip = commit(folder, {"c": "c\n"})
    assert git(folder, "rev-list", "--count", "HEAD") == "2"
    assert save(work, base)["HEAD"] == tip and clone.fork(base, tip) == base


def test_submodules_come_from_the_owners_copy_and_edits_in_them_are_saved(tmp_path, repo, clone, open_checkout, save):
    library = make_repo(tmp_path / "library", {"lib.py": "one\n"})
    for path in ("vendor/lib", "absent"):
        git(repo, "-c", "protocol.file.allow=always", "submodule", "add", library, path)
    commit(repo, {})
    git(repo, "submodule", "deinit", "absent")
    shutil.rmtree(library)
    base = clone.fetch_branch(repo, "main")
    folder, work = open_checkout(base)
    assert (folder / "vendor/lib/lib.py").read_text() == "one\n"
    assert not work.state().uncommitted and not work.export(tmp_path / "bundle", [base])
    write(folder, {"vendor/lib/lib.py": "two\n"})
    assert clone.read(save(work, base)["work/uncommitted"], "vendor/lib/lib.py") == "two\n"


def test_lfs_files_come_from_the_owners_store_and_edits_to_them_are_saved(repo, clone, open_checkout, save):
    oid = hashlib.sha256(b"large\n").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 6\n"
    write(repo, {f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": "large\n"})
    commit(repo, {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": pointer, "b.bin": pointer})
    base = clone.fetch_branch(repo, "main")
    folder, work = open_checkout(base)
    assert (folder / "a.bin").read_text() == "large\n"
    write(folder, {"a.bin": "large\n", "b.bin": "edited\n"})
    assert work.state().uncommitted == ("b.bin",)
    saved = save(work, base)["work/uncommitted"]
    assert (clone.read(saved, "a.bin"), clone.read(saved, "b.bin")) == (pointer, "edited\n")
