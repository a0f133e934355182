import http.server
import os
import shutil
import subprocess
import threading

import pytest

from factory.domain.config import ProjectConfig
from factory.domain.errors import BadInput, FactoryError
from factory.forges import local, open_forge
from factory.forges.base import BaseMoved, Obstructed
from factory.git.process import GitError
from tests.support.repos import commit, git, head, make_repo, write


@pytest.fixture
def forge_of(clone):
    return lambda repo, base=None: open_forge(ProjectConfig(repo=str(repo), base=base), clone)


@pytest.fixture
def prepare(clone, propose):
    """The old and new commit of a landing of `files`."""

    def prepare(forge, files):
        old = forge.fetch().commit
        return old, clone.merge(old, propose(old, files), "Merge")

    return prepare


@pytest.fixture(params=["checked out", "not checked out", "linked worktree", "bare", "url"])
def target(request, tmp_path, repo):
    """The same repository in each of its shapes: what `repo` is set to, and its folder."""
    if request.param in ("bare", "url"):
        git(tmp_path, "clone", "--bare", repo, "bare.git")
        bare = tmp_path / "bare.git"
        return bare.as_uri() if request.param == "url" else bare, bare
    if request.param != "checked out":
        git(repo, "checkout", "-b", "feature")
    if request.param == "linked worktree":
        git(repo, "worktree", "add", tmp_path / "linked", "main")
    return repo, repo


def test_a_landing_moves_the_base_and_nothing_else(hostile_environment, tmp_path, target, forge_of, prepare):
    address, folder = target
    git(folder, "config", "core.hooksPath", str(tmp_path / "no-hooks") if address != folder else tmp_path / "hooks")
    forge, config = forge_of(address), git(folder, "config", "--list")
    old, new = prepare(forge, {"a.txt": "landed\n"})
    assert not forge.has_landed(new)
    forge.land(old, new)
    assert forge.has_landed(new) and forge.fetch() == ("main", new) and head(folder, "main") == new
    assert git(folder, "config", "--list") == config and not hostile_environment.exists()
    if (tmp_path / "linked").exists():
        assert [(tree / "a.txt").read_text() for tree in (tmp_path / "linked", folder)] == ["landed\n", "a\n"]


@pytest.mark.parametrize("move", ["forward", "back"])
def test_a_landing_loses_to_a_base_that_moved(target, forge_of, prepare, move):
    address, folder = target
    first, forge = head(folder, "main"), forge_of(address)
    forge.land(*prepare(forge, {"c": "c\n"}))
    old, new = prepare(forge, {"d": "d\n"})
    theirs = first if move == "back" else git(folder, "commit-tree", "main^{tree}", "-p", "main", "-m", "Theirs")
    git(folder, "update-ref", "refs/heads/main", theirs)
    with pytest.raises(BaseMoved):
        forge.land(old, new)
    assert head(folder, "main") == theirs


def test_history_is_never_rewritten(repo, clone, forge_of):
    forge = forge_of(repo.as_uri())
    with pytest.raises(FactoryError, match="does not descend"):
        forge.land(forge.fetch().commit, clone.empty_root())


@pytest.mark.parametrize("name", ["main", "master", "trunk"])
def test_the_base_is_not_the_feature_branch_that_is_checked_out(tmp_path, forge_of, name):
    repo = make_repo(tmp_path / "r", branch=name)
    git(repo, "checkout", "-b", "feature")
    assert forge_of(repo).fetch().name == name
    assert forge_of(repo, "feature").fetch().name == "feature"
    with pytest.raises(BadInput, match="no branch 'typo'"):
        forge_of(repo, "typo").fetch()


def test_a_new_branch_called_main_does_not_become_the_base(tmp_path, forge_of):
    repo = make_repo(tmp_path / "r", branch="master")
    assert forge_of(repo).fetch().name == "master"
    git(repo, "branch", "main")
    git(repo, "update-ref", "refs/remotes/origin/main", "main")
    git(repo, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    assert forge_of(repo).fetch().name == "master"
    git(repo, "branch", "-m", "master", "old")
    assert forge_of(repo).fetch().name == "main"


def test_an_unusual_base_comes_from_origin_or_stays_as_first_seen(tmp_path, forge_of):
    repo = make_repo(tmp_path / "r", branch="develop")
    git(tmp_path, "clone", repo, "copy")
    git(tmp_path / "copy", "checkout", "-b", "main")
    assert forge_of(tmp_path / "copy").fetch().name == forge_of(repo).fetch().name == "develop"
    git(repo, "checkout", "-b", "feature")
    assert forge_of(repo).fetch().name == "develop"


@pytest.mark.parametrize("shape", ["checked out", "bare", "url"])
def test_the_first_landing_creates_the_branch(tmp_path, forge_of, prepare, shape):
    git(tmp_path, "init", "-b", "main", *(["--bare"] if shape != "checked out" else []), "r")
    forge = forge_of((tmp_path / "r").as_uri() if shape == "url" else tmp_path / "r")
    old, new = prepare(forge, {"a.txt": "first\n"})
    forge.land(old, new)
    assert head(tmp_path / "r", "main") == new
    assert (tmp_path / "r/a.txt").exists() == (shape == "checked out")


def test_a_shallow_repository_takes_a_landing(tmp_path, repo, forge_of, prepare):
    commit(repo, {"a.txt": "second\n"})
    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "shallow")
    forge, before = forge_of(tmp_path / "shallow"), head(repo)
    forge.land(*prepare(forge, {"c": "c\n"}))
    assert (tmp_path / "shallow/c").exists() and head(repo) == before


def test_a_partial_clone_is_refused_with_the_command_that_completes_it(tmp_path, repo, forge_of):
    tip = commit(repo, {"a.txt": "second\n"})
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", repo.as_uri(), "partial")
    forge = forge_of(tmp_path / "partial")
    with pytest.raises(BadInput, match="partial clone") as refusal:
        forge.fetch()
    subprocess.run(str(refusal.value).split("`")[1], shell=True, cwd=tmp_path / "partial", check=True)
    assert forge.fetch().commit == tip


@pytest.mark.parametrize("shape", ["no commit", "path", "url"])
def test_a_sha256_repository_is_refused(tmp_path, forge_of, shape):
    git(tmp_path, "init", "-b", "main", "--object-format=sha256", "r")
    if shape != "no commit":
        commit(tmp_path / "r", {"a.txt": "a\n"})
    with pytest.raises(BadInput, match="uses SHA-256"):
        forge_of((tmp_path / "r").as_uri() if shape == "url" else tmp_path / "r").fetch()


def test_only_tasks_that_touch_the_owners_files_wait(repo, forge_of, prepare):
    mine = {"a.txt": "mine\n", "notes": "mine\n", "docs/x": "mine\n", ".env": "mine\n", "build/out": "mine\n"}
    write(repo, mine)
    forge = forge_of(repo)
    waiting = {path: [path] for path in [*mine, "notes/inside", "docs"]}
    reasons = forge.obstacles({**waiting, "free": ["b.txt", "docs/y", "build/other"]})
    assert reasons.keys() == waiting.keys() and ".env" in reasons[".env"]
    with pytest.raises(Obstructed, match=r"\.env"):
        forge.land(*prepare(forge, {".gitignore": "", ".env": "theirs\n"}))
    forge.land(*prepare(forge, {"b.txt": "landed\n"}))
    assert {path: (repo / path).read_text() for path in mine} == mine
    assert (repo / "b.txt").read_text() == "landed\n" and not git(repo, "stash", "list")


def test_an_ignored_file_that_appears_at_the_last_moment_survives(repo, forge_of, prepare, monkeypatch):
    real = local._fast_forward
    monkeypatch.setattr(local, "_fast_forward", lambda *args: (write(repo, {".env": "mine\n"}), real(*args)))
    forge = forge_of(repo)
    with pytest.raises(Obstructed):
        forge.land(*prepare(forge, {".gitignore": "", ".env": "theirs\n"}))
    assert (repo / ".env").read_text() == "mine\n"


@pytest.mark.parametrize("text", ["mine\n", ""])
@pytest.mark.parametrize("mark", ["skip-worktree", "assume-unchanged"])
def test_an_edit_that_git_status_hides_holds_only_the_task_that_touches_it(repo, forge_of, prepare, mark, text):
    git(repo, "update-index", f"--{mark}", "a.txt", "b.txt")
    write(repo, {"a.txt": text})
    forge, index = forge_of(repo), (repo / ".git/index").read_bytes()
    reasons = forge.obstacles({"edited": ["a.txt"], "only marked": ["b.txt"], "free": ["c"]})
    assert reasons.keys() == {"edited"} and f"git update-index --no-{mark}" in reasons["edited"]
    with pytest.raises(Obstructed, match=r"a\.txt"):
        forge.land(*prepare(forge, {"a.txt": "theirs\n"}))
    assert (repo / ".git/index").read_bytes() == index
    forge.land(*prepare(forge, {"b.txt": "landed\n"}))
    assert [(repo / name).read_text() for name in ("a.txt", "b.txt")] == [text, "landed\n"]


def test_what_a_sparse_checkout_leaves_out_is_in_nobodys_way(repo, forge_of, prepare):
    commit(repo, {"far/file": "old\n"})
    git(repo, "sparse-checkout", "set", "near")
    forge = forge_of(repo)
    forge.land(*prepare(forge, {"far/file": "new\n"}))
    assert git(repo, "show", "main:far/file") == "new" and not (repo / "far").exists()


@pytest.mark.parametrize("ending", [Obstructed, SystemExit])
def test_a_file_that_the_owner_empties_at_the_last_moment_stays_empty(repo, forge_of, prepare, monkeypatch, ending):
    real, forge = local._fast_forward, forge_of(repo)

    def meddle(*args):
        write(repo, {"a.txt": ""})
        if ending is SystemExit:
            raise SystemExit
        real(*args)

    monkeypatch.setattr(local, "_fast_forward", meddle)
    with pytest.raises(ending):
        forge.land(*prepare(forge, {"a.txt": "theirs\n"}))
    assert forge.obstacles({"T-0001": ["a.txt"]}) and (repo / "a.txt").read_text() == ""


@pytest.mark.parametrize("failure", ["among the files", "at the ref"])
def test_a_fast_forward_that_fails_halfway_is_taken_back_with_the_owners_marks(repo, forge_of, prepare, failure):
    commit(repo, {"absent": "old\n"})
    forge = forge_of(repo)
    old, new = prepare(forge, {"a.txt": "new\n", "absent": "new\n", "b.txt": "new\n"})
    git(repo, "sparse-checkout", "set", "--no-cone", "/*", "!/absent")
    if failure == "at the ref":
        write(repo, {".git/refs/heads/main.lock": ""})
    else:
        git(repo, "update-index", "--assume-unchanged", "a.txt")
        write(repo, {".git/info/attributes": "b.txt filter=picky\n"})
        for key, value in {"smudge": "grep -v new", "clean": "cat", "required": "true"}.items():
            git(repo, "config", f"filter.picky.{key}", value)
    marks = git(repo, "ls-files", "-v")
    with pytest.raises(Obstructed, match="Cannot move"):
        forge.land(old, new)
    assert (git(repo, "ls-files", "-v"), git(repo, "status", "--short")) == (marks, "")
    assert (repo / "a.txt").read_text() == "a\n" and not (repo / "absent").exists()


@pytest.mark.parametrize("start", [["rebase", "other"], ["merge", "other"], ["bisect", "start", "main", "main~3"]])
def test_an_operation_in_progress_on_the_base_obstructs(repo, forge_of, prepare, start):
    git(repo, "checkout", "-b", "other")
    commit(repo, {"a.txt": "other\n"})
    git(repo, "checkout", "main")
    for n in range(3):
        commit(repo, {"a.txt": f"{n}\n"})
    forge = forge_of(repo)
    old, new = prepare(forge, {"c": "c\n"})
    git(repo, *start, check=False)
    assert start[0] in forge.obstacles({"T-0001": ["c"]})["T-0001"]
    with pytest.raises(Obstructed, match=start[0]):
        forge.land(old, new)
    assert head(repo, "main") == old


@pytest.mark.parametrize("moment", ["before git", "among the files", "before the ref", "after git"])
def test_a_landing_that_is_killed_can_be_tried_again(repo, forge_of, prepare, monkeypatch, moment):
    forge = forge_of(repo)
    commit(repo, {"mine": "committed\n", "gone": "gone\n"})
    old, new = prepare(forge, {"a.txt": "new\n", "b.txt": "new\n", "deep/c": "new\n", "gone": None})
    write(repo, {"mine": "uncommitted\n"})

    def die(*_):
        if moment == "among the files":
            write(repo, {".git/index.lock": "", "a.txt": "new\n", "b.txt": "", "deep/c": "", "gone": None})
        elif moment == "before the ref":
            git(repo, "read-tree", "-mu", old, new)
            write(repo, {".git/refs/heads/main.lock": "", ".git/HEAD.lock": ""})
        elif moment == "after git":
            git(repo, "merge", "--ff-only", new)
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(local, "_fast_forward", die)
        forge.land(old, new)

    assert forge.has_landed(new) == (moment == "after git")
    assert git(repo, "status", "--short") == "M mine"
    if moment != "after git":
        forge.land(old, new)
    assert head(repo) == new and git(repo, "status", "--short") == "M mine"


def test_git_killed_while_it_writes_the_owners_files_is_recovered_from(tmp_path, repo, forge_of, prepare):
    forge = forge_of(repo)
    old, new = prepare(forge, {"a.txt": "new\n", "b.txt": "new\n"})
    write(repo, {".git/info/attributes": "b.txt filter=fatal\n"})
    git(repo, "config", "filter.fatal.smudge", f"if mkdir {tmp_path}/once; then kill -9 $PPID; fi; cat")
    with pytest.raises(Obstructed):
        forge.land(old, new)
    assert (tmp_path / "once").exists() and not git(repo, "status", "--short")
    forge.land(old, new)
    assert head(repo) == new


def test_the_owners_own_lock_is_left_alone(repo, forge_of, prepare):
    forge = forge_of(repo)
    write(repo, {".git/index.lock": ""})
    with pytest.raises(Obstructed, match=r"index\.lock"):
        forge.land(*prepare(forge, {"c": "c\n"}))
    assert (repo / ".git/index.lock").exists()


def test_a_repository_that_is_gone_is_not_mistaken_for_the_one_around_it(repo, forge_of):
    inner = make_repo(repo / "inner")
    shutil.rmtree(inner / ".git")
    with pytest.raises(GitError, match="Restore it"):
        forge_of(inner).fetch()


def test_the_repository_is_found_from_any_folder_in_it(tmp_path, repo):
    write(repo, {"deep/er/file": ""})
    assert local.find_repository(repo / "deep/er") == repo
    with pytest.raises(BadInput, match="git init"):
        local.find_repository(tmp_path)


@pytest.mark.parametrize(("hook", "script"), [("post-receive", "kill -9 $PPID"), ("pre-receive", "exit 1")])
def test_a_lost_answer_is_a_landing_and_a_refusal_is_not(tmp_path, repo, forge_of, prepare, hook, script):
    git(tmp_path, "clone", "--bare", repo, "bare.git")
    write(tmp_path, {f"bare.git/hooks/{hook}": f"#!/bin/sh\n{script}\n"})
    (tmp_path / "bare.git/hooks" / hook).chmod(0o755)
    forge = forge_of((tmp_path / "bare.git").as_uri())
    old, new = prepare(forge, {"c": "c\n"})
    if hook == "pre-receive":
        with pytest.raises(Obstructed):
            forge.land(old, new)
    else:
        forge.land(old, new)
    assert forge.has_landed(new) == (hook == "post-receive")


@pytest.mark.parametrize("credentials", ["hunter2", "me:hunter2"])
def test_a_refused_login_neither_prompts_nor_shows_the_credential(forge_of, monkeypatch, credentials):
    class Refuser(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name == "GIT_ASKPASS"]:
        monkeypatch.delenv(name)
    with http.server.HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            with pytest.raises(GitError) as error:
                forge_of(f"http://{credentials}@127.0.0.1:{server.server_port}/shop.git").fetch()
        finally:
            server.shutdown()
    assert "127.0.0.1" in str(error.value) and "hunter2" not in str(error.value)
