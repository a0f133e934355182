import shutil
import sqlite3
from contextlib import closing

import pytest

from factory.runs import landing
from factory.runs.local import LocalWorld
from tests.operations.looking import BUSY_CODER, is_gone, process_of, saved_files, until_waiting
from tests.support import repos
from tests.support.factory import Shop


def backup(shop):
    return shop("backup", shop.folder).stdout.strip()


@pytest.mark.slow
def test_restoring_over_a_corrupt_log_lands_nothing_twice_and_reuses_no_id(shop):
    shop.agents(BUSY_CODER + "if title == 'Later': coder = lambda: commit({'later.txt': 'later'})")
    shop.add("Known")
    running = shop.start()
    caught = until_waiting(shop)
    file = backup(shop)
    assert "running" in shop("restore", file, expect=4).stderr
    shop.add("Later")
    shop.signal("go")
    assert running.wait(120) == 0
    last_run = shop.json("runs", "--chores")[-1]["id"]
    shop.home.database.write_bytes(b"rubbish" * 1000)

    assert "T-0002" in shop("restore", file).stdout

    assert [path.read_bytes()[:7] for path in shop.home.root.glob("replaced-*/factory.db")] == [b"rubbish"]
    assert shop.status("T-0001") == "merged"
    assert next(run["outcome"] for run in shop.runs() if run["id"] == caught["id"]) == "stopped"
    assert len(shop.facts("restored")[0].landed) == 2
    shop.agents("")
    assert shop.add("New") == "T-0003"
    shop.run()
    assert sorted(shop.landed()) == ["T-0001", "T-0002", "T-0003"]
    assert shop.runs(task="T-0003")[0]["id"] > last_run
    shop("audit")


def test_a_backup_brings_a_lost_home_back_with_its_unmerged_work_and_waits_for_the_owner(shop):
    repos.commit(origin := shop.repo.rename(shop.folder / "origin"), {"more.txt": "So that history can be cut short."})
    repos.git(shop.folder, "clone", "--quiet", "--depth=1", origin.as_uri(), shop.repo)
    shop.add()
    shop("freeze"), shop.run(expect=4), shop("unfreeze")
    with shop.store() as store:
        store.connection.execute("update tallies set runs = runs + 1")  # As if another version had counted otherwise.
    file = backup(shop)
    shutil.rmtree(shop.home.root)
    assert "frozen" in shop("restore", file).stdout
    assert "T-0001.txt" in saved_files(shop)
    shop.run(expect=4)
    assert shop.landed() == []
    shop("unfreeze"), shop.run()
    assert shop.landed() == ["T-0001"]
    assert len(shop.runs("coder")) == 1
    shop("audit")


def test_a_restored_factory_has_the_same_base_and_is_frozen_while_a_goal_is_open(tmp_path):
    with Shop(tmp_path, branch="develop") as shop:
        shop("project", "try", "shop"), shop("ask", "Add a file")
        repos.git(shop.repo, "switch", "-qc", "my-feature")
        file = backup(shop)
        shutil.rmtree(shop.home.root)
        assert "frozen" in shop("restore", file).stdout
        assert {seen.base.name for seen in shop.facts("base_seen")} == {"develop"}


@pytest.mark.slow
@pytest.mark.parametrize("goes_through", [True, False])
def test_a_landing_that_the_backup_caught_under_way_happens_exactly_once(shop, goes_through):
    shop.add()
    shop("freeze"), shop.run(expect=4), shop("unfreeze")
    with shop.store() as store:
        repository = LocalWorld(shop.home).repository("shop")
        landing.decide(store, repository, "shop", ["T-0001"], store.task("T-0001").change.tree)
    file = backup(shop)
    if goes_through:
        shop.run()
    shop("restore", file)
    assert shop.status() == ("merged" if goes_through else "landing")
    shop("unfreeze"), shop.run(), shop("audit")
    assert shop.landed() == ["T-0001"]


def test_a_restore_stops_the_runs_and_keeps_the_work_of_a_task_that_it_forgets(shop):
    shop.agents(BUSY_CODER)
    shop("tick")
    file = backup(shop)
    shop.add(), shop("tick")
    supervisor = process_of(shop, until_waiting(shop))
    shop.configure(max_agents=7)
    shop("restore", file)
    assert is_gone(supervisor)
    assert "draft.txt" in saved_files(shop)
    assert list(shop.home.root.glob("replaced-*/T-0001/checkout/draft.txt"))
    assert "max_agents = 7" in shop.home.config.read_text()
    shop.run()
    assert shop.add() == "T-0002"


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[: len(data) // 2]], ids=["empty", "cut"])
def test_a_spoiled_backup_replaces_nothing(shop, spoil):
    shop.add()
    shop("backup", file := shop.folder / "copy.tar.gz")
    file.write_bytes(spoil(file.read_bytes()))
    shop.add()
    shop("restore", file, expect=2)
    assert shop.status("T-0002") == "todo"


def test_nothing_is_restored_while_a_repository_cannot_say_what_has_landed(shop):
    shop.add()
    file = backup(shop)
    shop.add()
    shutil.rmtree(shop.repo)
    assert "not restored" in shop("restore", file, expect=1).stderr
    assert shop.status("T-0002") == "todo"


def test_a_backup_is_private_overwrites_nothing_and_refuses_an_edited_log(shop):
    shop.add()
    shop("backup", file := shop.folder / "copy.tar.gz")
    assert file.stat().st_mode & 0o077 == 0
    shop("backup", file, expect=2)
    with closing(sqlite3.connect(shop.home.database)) as db:
        db.executescript("drop trigger events_are_not_updated; update events set at = 0")
    shop("backup", expect=5)
