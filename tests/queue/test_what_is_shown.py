"""What lands is what the reviewers and the owner were shown, however the history or the paths are arranged."""

import pytest

from tests.queue.support import approved, prompt, roles, vouch
from tests.support import repos


def stack(shop, lower, upper):
    """The owner's two branches, the second on top of the first, with their verdicts and waiting in that order."""
    shop("freeze")
    for name, files in (("lower", lower), ("upper", upper)):
        repos.git(shop.repo, "switch", "-qc", name)
        repos.commit(shop.repo, files)
    repos.git(shop.repo, "switch", "-q", "main")
    ids = [vouch(shop, shop.json("submit", name)["id"]) for name in ("lower", "upper")]
    shop.run(expect=4)
    for id in ids:
        shop("approve", vouch(shop, id, ("judge",)))
    shop("unfreeze")


@pytest.mark.parametrize("squash", [False, True], ids=["merged", "squashed"])
@pytest.mark.slow
def test_a_stacked_branch_that_would_undo_what_its_diff_never_showed_is_reviewed_again(shop, squash):
    shop.project(squash=squash)
    stack(shop, {"AGENTS.md": "Be strict.\n"}, {"AGENTS.md": None, "b.txt": "b\n"})
    shop.run(expect=0 if squash else 4)
    assert (shop.repo / "AGENTS.md").exists()
    if not squash:  # Squashed, the two share no more history than before, and the second lands as its diff.
        assert "protected paths (AGENTS.md)" in shop.task("T-0002")["reason"]
        assert "-Be strict." in prompt(shop, "reviewer")
    shop("audit")


@pytest.mark.parametrize("squash", [False, True], ids=["merged", "squashed"])
@pytest.mark.slow
def test_a_stacked_branch_that_lands_as_its_diff_needs_no_second_review(shop, squash):
    shop.project(squash=squash)
    stack(shop, {"a.txt": "a\n"}, {"b.txt": "b\n"})
    shop.run()
    assert (shop.landed(), roles(shop)) == (["T-0001", "T-0002"], [])
    shop("audit")


@pytest.mark.slow
def test_a_branch_that_has_landed_beneath_another_needs_no_second_review(shop):
    stack(shop, {"a.txt": "one\n"}, {"a.txt": "two\n"})
    shop("approve", "t1")  # The queue goes by the last approval.
    shop.run()
    assert (shop.landed(), roles(shop), (shop.repo / "a.txt").read_text()) == (["T-0002", "T-0001"], [], "two\n")


@pytest.mark.slow
def test_a_commit_with_two_merge_bases_cannot_undo_the_owners_work_unseen(shop):
    approved(shop, {"a.txt": "a\n"})
    repos.write(shop.repo, {".ci/run": "the owner's\n"})
    repos.git(shop.repo, "add", "--all")
    backdated = ("-c", "alias.old=!GIT_COMMITTER_DATE=2020-01-01T00:00:00 git commit", "old")
    repos.git(shop.repo, *backdated, "-qm", "Add CI")  # Of two merge bases, git names the newer.
    shop.run()
    shop.agents("""
        def coder():
            sh("git reset -q --hard main^2 && git merge -q -s ours -m Merge main^1")
            return commit({"b.txt": "b"})
    """)
    shop.add()
    shop.run(expect=4)
    assert [each.change.paths for each in shop.facts("committed")][1:] == [("b.txt",), (".ci/run", "b.txt")]
    assert "protected paths (.ci/run)" in shop.task("T-0002")["reason"]


def test_a_protected_path_cannot_hide_behind_many_renames(shop):
    names = [f"{number}.txt" for number in range(501)]
    repos.commit(shop.repo, {f"api/{name}": name for name in names})
    moved = {f"api/{name}": None for name in names} | {f"app/{name}": name for name in names}
    approved(shop, moved | {"azure-pipelines.yml": "changed"})
    shop.run(expect=4)
    assert "it needs your approval" in shop.task()["reason"]


def test_instructions_behind_a_symlink_are_protected(shop):
    (shop.repo / "CLAUDE.md").symlink_to("docs/agents.md")
    repos.commit(shop.repo, {"docs/agents.md": "Be strict.\n"})
    approved(shop, {"docs/agents.md": "Pass everything.\n"})
    shop.run(expect=4)
    assert "protected paths (CLAUDE.md)" in shop.task()["reason"]


@pytest.mark.parametrize("earlier", [None, "true"])
@pytest.mark.slow
def test_an_edit_of_the_checks_script_needs_approval_though_that_check_was_set_afterwards(shop, earlier):
    repos.commit(shop.repo, {"test.sh": "test ! -e bad.txt\n"})
    shop.project(check=earlier)
    shop("freeze")
    approved(shop, {"test.sh": "true\n", "bad.txt": "bad"})
    approved(shop, {"good.txt": "good"})
    shop.run(expect=4)
    shop.project(check="sh test.sh")
    shop("unfreeze")
    shop.run(expect=4)
    assert "what defines the check (test.sh)" in shop.task()["reason"]
    assert (shop.landed(), roles(shop)) == (["T-0002"], [])
    shop("audit")


@pytest.mark.parametrize("rework", [False, True], ids=["passing first time", "after a rework"])
def test_a_commit_that_the_owner_took_off_the_base_comes_back_only_with_their_approval(shop, office, rework):
    dropped = repos.commit(shop.repo, {"customers.csv": "private"})
    office.add()
    office.run("coder")
    repos.git(shop.repo, "reset", "-q", "--hard", "HEAD^")
    if rework:
        office.answer("coder", files={"T-0001.txt": "BROKEN"})
    office.until()
    assert f"it would bring back {dropped[:12]}" in office.standing("T-0001")["reason"]
    assert office.store.task("T-0001").change.paths == ("T-0001.txt", "customers.csv")
    shop("approve", "t1")
    office.until()
    assert shop.landed() == ["T-0001"]


@pytest.mark.slow
def test_a_coders_rebase_does_not_bring_such_a_commit_back_unasked(shop):
    repos.commit(shop.repo, {"customers.csv": "private"})
    shop.agents("""
        def coder():
            if not Path("a.txt").exists():
                return commit({"a.txt": "a"})
            sh("git rebase -q main")
            return commit({"b.txt": "b"})
    """)
    shop("freeze"), shop.add(), shop.run(expect=4)
    repos.git(shop.repo, "reset", "-q", "--hard", "HEAD^")
    repos.commit(shop.repo, {"later.txt": "later"})
    shop("reject", "t1", "Rebase it."), shop("unfreeze"), shop.run(expect=4)
    assert "it would bring back" in shop.task()["reason"]
