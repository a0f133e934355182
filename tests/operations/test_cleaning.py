import shutil

import pytest

from tests.operations.looking import BUSY_CODER, process_of, saved_files, until_waiting


def kill_coder_with_work_in_hand(shop):
    shop.agents(BUSY_CODER)
    shop.add(), shop("tick")
    process_of(shop, until_waiting(shop)).kill()
    shop("stop", "t1")
    assert "draft.txt" not in saved_files(shop)


@pytest.mark.parametrize("role", ["coder", "reviewer"])
def test_a_cancelled_tasks_work_is_reachable_from_a_ref_and_its_workspace_goes(shop, role):
    shop.agents(BUSY_CODER if role == "coder" else "def reviewer(): wait_for('go')")
    shop.add()
    running = shop.start()
    until_waiting(shop, role)
    shop("task", "cancel", "t1")
    assert running.wait(60) == 0
    assert ("draft.txt" if role == "coder" else "T-0001.txt") in saved_files(shop)
    shop.until(lambda: shop.home.workspaces == [])


def test_a_workspace_is_saved_and_removed_even_after_its_project_has_left_the_settings(shop):
    kill_coder_with_work_in_hand(shop)
    shop("task", "cancel", "t1")
    shop.configure(projects={})
    assert "Would remove the workspace of T-0001" in shop("clean", "--dry-run").stdout
    assert "T-0001" in shop.home.workspaces
    shop.run()
    assert "draft.txt" in saved_files(shop)
    shop.until(lambda: shop.home.workspaces == [])


@pytest.mark.parametrize("then", ["cancel", "takeover"])
def test_the_work_in_a_checkout_without_its_git_folder_is_saved(shop, then):
    kill_coder_with_work_in_hand(shop)
    shutil.rmtree(shop.home.workspace("T-0001") / "checkout/.git")
    if then == "cancel":
        shop("task", "cancel", "t1"), shop.run()
    else:
        shop("takeover", "t1")
    assert {"committed.txt", "draft.txt"} <= saved_files(shop)


@pytest.mark.slow
def test_a_coder_that_makes_its_repository_anew_goes_on_with_its_files(shop):
    shop.agents("""
        def coder():
            if not Path("draft.txt").exists():
                sh("echo draft >draft.txt && rm -rf .git && git init")
                return {"status": "done", "summary": ""}
            return commit({})
    """)
    shop.add(), shop.run()
    assert (shop.landed(), (shop.repo / "draft.txt").read_text()) == (["T-0001"], "draft\n")


@pytest.mark.slow
def test_a_workspace_whose_work_cannot_be_saved_stays_and_the_owner_is_told(shop):
    kill_coder_with_work_in_hand(shop)
    shop("task", "cancel", "t1")
    (obstacle := shop.home.clone("shop") / "refs/factory/saved").write_text("")
    assert "T-0001 is kept" in shop.run(expect=4).stdout
    shop("clean", expect=1)
    assert (shop.home.workspace("T-0001") / "checkout/draft.txt").exists()
    obstacle.unlink()
    assert shop.json("clean")["workspaces"] == ["T-0001"]
    assert "draft.txt" in saved_files(shop)
    shop.run()


def test_the_files_of_finished_work_expire_and_those_of_open_work_stay(shop):
    shop.agents("def coder(): return {'blocked': 'No.'}")
    shop.add("Open"), shop.add("Finished")
    shop.run(expect=4)
    kept, doomed = (shop.home.run(shop.runs("coder", task=id)[0]["id"]) for id in ("T-0001", "T-0002"))
    shop("task", "cancel", "t2")
    shop.until(lambda: shop.json("clean", "--dry-run") == {"workspaces": ["T-0002"], "runs": []})  # Once it is free.
    shop.configure(limits=shop.config["limits"] | {"keep_days": 1e-9})
    shop.run(expect=4)
    assert (kept.exists(), doomed.exists(), shop.home.workspaces) == (True, False, ["T-0001"])
    assert "ended as blocked" in shop("watch", doomed.name).stdout


def test_a_project_whose_repository_is_gone_or_whose_agent_cannot_start_holds_up_no_other(shop):
    shutil.copytree(shop.repo, gone := shop.folder / "gone")
    own = shop.config["projects"]["shop"]
    shop.configure(
        projects={"shop": own, "gone": own | {"repo": str(gone)}},
        runtimes=shop.config["runtimes"] | {"broken": {"kind": "command", "command": ["/no/such/agent"]}},
        orgs={"broken": {"coder": {"runtime": "broken"}}},
    )
    shop("task", "add", "Orphan", "--project", "gone"), shop.add("Cannot start", "--org", "broken"), shop.add("Sound")
    shutil.rmtree(gone)
    shop.start()
    shop.until(lambda: shop.landed() == ["T-0003"])
    assert "cannot be read" in shop.task("T-0001")["reason"]
    assert "/no/such/agent" in shop.runs("coder", task="T-0002")[0]["detail"]
    assert shop.task("T-0002")["rounds"] == 0
