"""The owner's own branches and reverts meet the same gate."""

import pytest

from tests.queue.support import approved, branch, prompt, roles, vouch
from tests.support import repos


def test_a_submitted_branch_is_checked_reviewed_and_landed_without_a_coder(shop):
    commit = repos.head(shop.repo, branch(shop, "fix", {"a.txt": "a\n"}))
    assert shop.json("submit", "fix", "--accept", "It says a.", "--proof", "grep a a.txt") == {"id": "T-0001"}
    repos.git(shop.repo, "branch", "-f", "fix", branch(shop, "later", {"unseen.txt": "x\n"}))
    shop.run()
    assert roles(shop) == ["judge", "qa", "reviewer"]
    assert "It says a." in prompt(shop, "reviewer")
    assert (shop.task()["title"], repos.head(shop.repo, "main^2")) == ("Work on fix", commit)
    assert "changes nothing" in shop("submit", "main", expect=2).stderr


@pytest.mark.slow
def test_a_red_submission_goes_to_a_coder_and_the_owners_branch_stays_as_it_is(shop):
    shop.agents('def coder(): return commit({"a.txt": Path("a.txt").read_text().replace("BROKEN", "mended")})')
    commit = repos.head(shop.repo, branch(shop, "fix", {"a.txt": "BROKEN\n"}))
    shop("submit", "fix")
    shop.run()
    assert (shop.repo / "a.txt").read_text() == "mended\n"
    assert repos.head(shop.repo, "fix") == commit


def test_a_submitted_branch_that_the_owner_then_merges_by_hand_leaves_a_clean_audit(shop):
    vouch(shop, shop.json("submit", branch(shop, "fix", {"a.txt": "a\n"}))["id"])
    repos.git(shop.repo, "merge", "-q", "--ff-only", "fix")
    shop.run()
    assert (shop.status(), shop.json("audit")["commits"]) == ("merged", 1)


def test_a_bad_submission_files_nothing(shop):
    branch(shop, "fix", {"a.txt": "a\n"})
    for arguments in (["nowhere"], ["--", "--upload-pack=x y"], ["main"], ["fix", "--title", "two\nlines"]):
        assert shop("submit", *arguments, expect=2).stderr.count("\n") == 1
    assert shop.json("task", "list") == []


@pytest.mark.slow
def test_a_revert_undoes_one_task_through_the_gate_and_keeps_what_came_later(shop):
    approved(shop, {"a.txt": "a\n"})
    assert "has not merged" in shop("revert", "t1", expect=4).stderr
    shop.run()
    repos.commit(shop.repo, {"b.txt": "b\n"})
    assert shop.json("revert", "t1", "It broke the export") == {"id": "T-0002"}
    assert (shop.repo / "a.txt").exists()
    shop.run()
    assert repos.git(shop.repo, "ls-files").split() == ["README.md", "b.txt"]
    assert roles(shop) == ["judge", "qa", "reviewer"]
    assert "It broke the export" in prompt(shop, "judge")
    assert "already been undone" in shop("revert", "t1", expect=4).stderr
    assert shop.json("audit")["commits"] == 2


@pytest.mark.slow
def test_a_revert_that_conflicts_names_the_paths_and_files_nothing(shop):
    vouch(shop, shop.json("submit", branch(shop, "fix", {"a.txt": "a\n"}))["id"])
    shop.run()
    repos.commit(shop.repo, {"a.txt": "built upon\n"})
    assert "a.txt conflict" in shop("revert", "t1", expect=4).stderr
    assert len(shop.json("task", "list")) == 1
