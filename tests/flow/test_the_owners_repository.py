"""The owner goes on working in the repository that the factory lands on."""

import pytest

from tests.support import repos


def test_only_the_task_that_would_touch_the_owners_edits_waits(shop):
    shop.agents("def coder(): return commit({title: 'from the coder'})")
    repos.write(shop.repo, {"README.md": "unsaved thoughts", "staged.txt": "staged"})
    repos.git(shop.repo, "add", "staged.txt")
    shop.add("README.md")
    shop.add("other.txt")
    shop.run(expect=4)
    assert shop.landed() == ["T-0002"] and "README.md" in shop.task()["reason"]
    assert (shop.repo / "README.md").read_text() == "unsaved thoughts"
    assert repos.git(shop.repo, "diff", "--cached", "--name-only") == "staged.txt"

    repos.git(shop.repo, "restore", "README.md")
    shop.run()
    assert shop.landed() == ["T-0002", "T-0001"]


@pytest.mark.slow
def test_a_rebase_is_waited_out_and_the_moved_base_costs_a_check_but_no_review(shop):
    repos.commit(shop.repo, {"notes.txt": "one"})
    repos.git(shop.repo, "rebase", "--exec", "false", "HEAD~1", check=False)
    shop.add()
    shop.run(expect=4)
    assert "rebase" in shop.task()["reason"] and shop.landed() == []

    owners = repos.commit(shop.repo, {"notes.txt": "two"})
    repos.git(shop.repo, "rebase", "--continue")
    shop.run()
    assert (shop.landed(), repos.head(shop.repo, "main^"), len(shop.runs("reviewer"))) == (["T-0001"], owners, 1)
    with shop.store() as store:
        assert [run.outcome for run in store.checks_of("shop", repos.head(shop.repo, "main^{tree}"))] == ["passed"]


def test_a_project_given_as_a_url_is_pushed_to(shop):
    remote = shop.folder / "remote.git"
    repos.git(shop.folder, "clone", "--bare", shop.repo, remote)
    shop.project(repo=remote.as_uri())
    shop.add()
    shop.run()
    assert repos.git(remote, "show", "main:T-0001.txt") == "round 1"
    assert (shop.status(), shop.landed()) == ("merged", [])


@pytest.mark.slow
def test_twenty_worktrees_are_created_at_once(shop):
    shop.configure(max_agents=20, budget={"day_usd": 1000})
    shop.agents("def coder(): wait_for('all'); return {'blocked': sh('git branch --show-current')}")
    ids = [shop.add(f"Task {number}") for number in range(20)]
    driver = shop.start()
    shop.until(lambda: len(list(shop.home.root.glob("work/T-*/*/README.md"))) == 20, timeout=180)
    shop.signal("all")
    assert driver.wait() == 4
    assert [run["outcome"] for run in shop.runs("coder")] == ["blocked"] * 20
    assert [shop.task(id)["reason"] for id in ids] == [f"coder: factory/{id.lower()}" for id in ids]
