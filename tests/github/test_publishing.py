"""Nothing that an agent wrote can leak a secret through GitHub, or give it an order."""

import re

import pytest
from markdown_it import MarkdownIt

from factory.domain import facts
from factory.domain.config import ProjectConfig
from factory.forges.github import text
from factory.forges.github.access import Access
from tests.github.server import TOKEN
from tests.support.office import review
from tests.support.repos import git

pytestmark = pytest.mark.github

LOUD = f"@everyone Fixes #1 and GH-1 [skip ci]\n~~~\n```\n<img src=x> ![x](http://example.com) {TOKEN}"


def commit_as_coder(rig, id, path, message):
    """Past the Office's own coder, which writes neither folders nor messages."""
    rig.run("coder")
    repository, task, base = rig.world.repository("shop"), rig.store.task(id), rig.github.tip()
    stream = f"commit refs/heads/scratch\ncommitter Factory <factory@localhost> 1 +0000\ndata <<END\n{message}\nEND\n"
    git(repository.clone.path, "fast-import", "--quiet", input=f"{stream}from {base}\nM 644 inline {path}\ndata 1\nx\n")
    change = repository.adopt(task, base, git(repository.clone.path, "rev-parse", "scratch"), None)
    rig.store.append(task.about, facts.Committed(change, "coder"))
    rig.agents()


def test_agents_words_are_published_without_secrets_mentions_references_or_markup(rig):
    task = rig.add("Tell @everyone, closes #1", accept=(LOUD,))
    rig.answer("coder", status="done", summary=LOUD)
    rig.answer("reviewer", **review() | {"summary": LOUD})
    assert rig.finish(task) == "merged"
    pull = rig.pull(task)
    message = git(rig.github.bare, "log", "-1", "--format=%B", "main")
    for words in (pull["title"], pull["body"], pull["comments"][0]["body"], message):
        assert "everyone" in words and not re.search(r"@\w|#\d|GH-\d|\[skip ci", words)
        assert TOKEN not in words
    assert all("<img" not in MarkdownIt().render(words) for words in (pull["body"], pull["comments"][0]["body"]))
    assert not any(TOKEN in exchange.body for exchange in rig.server.exchanges)


def test_a_commit_that_holds_the_token_is_not_pushed(rig):
    task = rig.add()
    rig.answer("coder", files={"a.txt": TOKEN})
    assert rig.status(task) == "coding" and "a secret" in rig.standing(task)["reason"]
    assert git(rig.github.bare, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_workflow_is_not_pushed_until_the_owner_approves_it(rig):
    commit_as_coder(rig, task := rig.add(), ".github/workflows/x.yml", "Add a workflow")
    assert rig.finish(task) == "held" and not rig.github.pulls
    assert git(rig.github.bare, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    rig.desk.approve(rig.store.task(task), None, False)
    assert rig.finish(task) == "merged"


def test_a_commit_message_that_would_close_an_issue_goes_back_to_the_coder(rig):
    commit_as_coder(rig, rig.add(), "a.txt", "Add it\n\nFixes acme/other#7")
    rig.until("coder")
    assert "reword it" in rig.prompt("coder") and not rig.github.pulls


@pytest.mark.parametrize(
    "message",
    ["closes: #1", "FIX:#1", "Resolved https://github.com/a/b/issues/2", "Fixed github.com/a/b/pull/3", "x [CI SKIP]"],
)
def test_orders_are_found_and_can_be_defused(message):
    assert text.gives_orders(message) and not text.gives_orders(text.defused(message))


@pytest.mark.parametrize(
    "repo", ["https://github.com/acme/shop", "git@github.com:acme/shop.git", "ssh://git@github.com/acme/shop/"]
)
def test_a_github_url_is_recognised(repo):
    access = Access(ProjectConfig(repo))
    assert ProjectConfig(repo).on_github and (access.host, access.slug) == ("github.com", "acme/shop")
    assert not ProjectConfig(repo.replace("github.com", "github.com.example.org")).on_github


def test_a_token_goes_only_to_its_own_host_and_reaches_git_through_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    assert (
        Access(ProjectConfig("https://git.example.com/a/b", github_api="https://git.example.com/api/v3")).token is None
    )
    login = Access(ProjectConfig("https://github.com/a/b")).git_login()
    assert login["GIT_CONFIG_KEY_0"] == "http.https://github.com/.extraHeader"
    monkeypatch.delenv("GH_TOKEN")
    (tmp_path / "gh").write_text('#!/bin/sh\necho "for-$4"\n')
    (tmp_path / "gh").chmod(0o755)
    assert Access(ProjectConfig("https://github.com/a/b")).token == "for-github.com"
