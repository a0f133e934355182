import os
from contextlib import ExitStack
from itertools import count

import pytest

from factory.git import checkout
from factory.git.clone import Clone
from factory.host.sandbox import Spec, open_box
from tests.support.repos import commit, git, make_repo


@pytest.fixture(autouse=True)
def no_machine_config(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "the owner's café", {"a.txt": "a\n", "b.txt": "b\n", ".gitignore": ".env\nbuild/\n"})


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path / 'the "factory" café' / "shop.git")


@pytest.fixture
def propose(tmp_path, clone):
    """Put a commit of `files` on top of `parent` into the clone, without touching the owner's repository."""
    numbers = count()

    def propose(parent, files):
        folder = tmp_path / f"proposal-{next(numbers)}"
        checkout.create(folder, clone.objects, parent, parent, "main", "work")
        commit(folder, files)
        git(clone.path, "fetch", "-q", folder, "work")
        return git(folder, "rev-parse", "HEAD")

    return propose


@pytest.fixture
def open_checkout(tmp_path, clone):
    """Make a task's checkout, and return its folder and its `Checkout` in the real sandbox."""
    with ExitStack() as stack:

        def open_checkout(base, name="t-0001"):
            workspace = tmp_path / name
            checkout.create(workspace / "checkout", clone.objects, base, base, "main", f"factory/{name}")
            box = stack.enter_context(open_box(Spec(workspace, readable=[clone.objects])))
            return workspace / "checkout", checkout.Checkout(box.bare_argv)

        yield open_checkout


@pytest.fixture
def hostile_environment(tmp_path, monkeypatch):
    """An owner with signing, global hooks and GIT_DIR. Returns the file that any hook would create."""
    ran, hooks = tmp_path / "a-hook-ran", tmp_path / "hooks"
    hooks.mkdir()
    for name in ("reference-transaction", "post-merge", "post-checkout", "pre-push", "post-index-change"):
        (hooks / name).write_text(f"#!/bin/sh\ntouch '{ran}'\n")
        (hooks / name).chmod(0o755)
    (tmp_path / "gitconfig").write_text(
        f"[core]\nhooksPath={hooks}\n[commit]\ngpgSign=true\n[push]\ngpgSign=true\n[user]\nname=Owner\n"
        '[merge]\nautoStash=true\nff=false\nverifySignatures=true\n[branch "main"]\nmergeOptions=--squash\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_AUTHOR_NAME"):
        monkeypatch.setenv(name, str(tmp_path / "elsewhere"))
    return ran
