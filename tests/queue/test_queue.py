"""The merge queue, with real git, sandboxes and checks."""

import pytest

from tests.queue.support import approved, batches, line_up, orders, prompt, roles, submitted
from tests.support import repos
from tests.support.factory import CHECK

GIVES_UP = 'def coder(): return {"blocked": "Not today."}'


def test_a_batch_is_checked_once_with_every_proof_and_lands_as_the_very_tree_that_passed(shop):
    shop("freeze")
    ids = [approved(shop, {f"{name}.txt": name}, proofs=(f"test -e {name}.txt",)) for name in "abc"]
    shop.run(expect=4)
    assert (shop.landed(), shop.task()["command"]) == ([], "factory unfreeze")
    repos.commit(shop.repo, {"mine.txt": "mine"})
    shop("unfreeze")
    shop.run()
    (order,) = [order for order in orders(shop) if order.role == "check" and order.batch]
    assert (sorted(shop.landed()), len(order.recipe.proofs)) == (ids, 3)
    assert order.tree == repos.head(shop.repo, "main^{tree}")
    assert shop.json("audit")["commits"] == 3


def test_a_tree_that_has_passed_is_not_checked_again_unless_the_commands_change(shop):
    line_up(shop, {"a.txt": "a"})
    checks = len(shop.runs("check"))
    approved(shop, {"a.txt": "a"})
    shop.run(expect=4)
    assert (shop.status("T-0002"), len(shop.runs("check"))) == ("landing", checks)
    shop("task", "cancel", "t2")
    shop.project(setup="true")
    shop("unfreeze")
    shop.run()
    assert (shop.landed(), len(shop.runs("check")), batches(shop)) == (["T-0001"], 2 * checks, [])


@pytest.mark.slow
def test_of_two_changes_that_break_the_base_together_one_lands_and_the_other_hears_why(shop):
    shop.project(check="! cat a.txt b.txt || { echo The two clash; false; }")
    shop.agents(GIVES_UP)
    line_up(shop, {"a.txt": "a\n"}, {"b.txt": "b\n"}, {"c.txt": "c\n"})
    shop("unfreeze")
    shop.run(expect=4)
    (coder,) = shop.runs("coder")
    assert {*shop.landed(), coder["task"]} == {"T-0001", "T-0002", "T-0003"}
    assert len(shop.landed()) == 2 and "T-0003" in shop.landed()
    assert "passes alone, but fails when merged" in prompt(shop, "coder")
    assert "\nThe two clash\n" in prompt(shop, "coder")


def test_a_moved_base_costs_a_check_and_no_agent(shop):
    line_up(shop, {"a.txt": "a"})
    repos.commit(shop.repo, {"mine.txt": "mine"})
    shop("unfreeze")
    shop.run()
    assert (shop.landed(), batches(shop), roles(shop)) == (["T-0001"], [("T-0001",)], [])


@pytest.mark.parametrize(
    "decision",
    [("task", "cancel", "t1"), ("hold", "t1"), ("task", "edit", "t1", "--spec", "Otherwise."), ("reject", "t1", "No.")],
    ids=["cancel", "hold", "edit", "reject"],
)
def test_a_task_that_the_owner_stops_while_its_landing_is_checked_does_not_land(shop, decision):
    shop.project(check=f"if [ -e a.txt -a -e mine.txt ]; then {shop.until_signal('go')}; fi")
    shop.agents('coder = reviewer = qa = lambda: {"blocked": "Not today."}')
    approved(shop, {"a.txt": "a"})
    tip = repos.commit(shop.repo, {"mine.txt": "mine"})
    running = shop.start()
    shop.until(lambda: batches(shop))
    shop(*decision)
    shop.signal("go")
    assert running.wait(300) in (0, 4)
    assert repos.head(shop.repo) == tip
    assert shop.status() in ("cancelled", "held")


@pytest.mark.slow
def test_a_task_that_is_held_between_a_green_check_and_a_restart_does_not_land(shop):
    shop.project(check=f"if [ -e a.txt -a -e mine.txt ]; then {shop.until_signal('go')}; fi")
    approved(shop, {"a.txt": "a"})
    repos.commit(shop.repo, {"mine.txt": "mine"})
    running = shop.start()
    shop.until(lambda: batches(shop) and shop.runs("check")[-1] in shop.running("check"))
    running.kill()
    running.wait()
    shop.signal("go")
    shop.until(lambda: shop.runs("check")[-1]["outcome"] == "passed")
    shop("hold", "t1")
    shop.run(expect=4)
    assert shop.landed() == []
    shop("approve", "t1")
    shop.run()
    assert (shop.landed(), len(batches(shop))) == (["T-0001"], 1)


@pytest.mark.slow
def test_a_conflict_goes_to_the_coder_markers_do_not_land_and_the_resolution_is_reviewed(shop):
    shop.agents("""
        def coder():
            if round_number == 1:
                sh("git merge main || true")
                return commit({})
            return commit({"README.md": "# Both\\n"})
    """)
    submitted(shop, {"README.md": "# Theirs\n"})
    repos.commit(shop.repo, {"README.md": "# Mine\n"})
    shop.run()
    assert "conflicts with the base in: README.md" in prompt(shop, "coder", 0)
    assert "conflict markers in README.md" in prompt(shop, "coder", 1)
    assert (shop.repo / "README.md").read_text() == "# Both\n"
    assert roles(shop) == ["coder", "coder", "judge", "judge", "qa", "qa", "reviewer", "reviewer"]
    since = prompt(shop, "reviewer").partition("What has changed since then")[2]
    assert "-# Theirs\n+# Both" in since


@pytest.mark.slow
def test_a_base_that_outruns_the_check_is_reported_and_the_queue_drains_once_it_rests(shop):
    waits = f'until [ -e "{shop.signals}/$(cat turn)" ]; do sleep 0.02; done'
    shop.project(check=f"if [ -e a.txt -a -e turn ]; then {waits}; fi")
    approved(shop, {"a.txt": "a"})
    repos.commit(shop.repo, {"turn": "1"})
    running = shop.start()
    for turn in (1, 2, 3):
        shop.until(lambda turn=turn: len(batches(shop)) == turn)
        repos.commit(shop.repo, {"turn": str(turn + 1)})
        shop.signal(str(turn))
    shop.signal("4")
    assert running.wait(300) == 0
    assert ["keeps moving" in notice.text for notice in shop.facts("noticed")] == [True]
    assert (shop.landed(), len(batches(shop)), roles(shop)) == (["T-0001"], 4, [])


def test_a_red_base_blames_no_task_and_the_task_that_repairs_it_lands_first(shop):
    repos.commit(shop.repo, {"old.txt": "BROKEN"})
    shop.add()
    shop.run(expect=4)
    assert "the base is red without this task too" in shop.task()["reason"]
    approved(shop, {"old.txt": "mended"})
    shop.run()
    assert shop.landed() == ["T-0002", "T-0001"]
    assert (shop.task()["rounds"], len(shop.runs("coder"))) == (1, 1)


@pytest.mark.slow
def test_a_repair_lands_from_behind_a_task_that_the_red_base_holds_up_in_the_queue(shop):
    shop.configure(max_batch=1)
    line_up(shop, {"a.txt": "a"})
    repos.commit(shop.repo, {"old.txt": "BROKEN"})
    shop("unfreeze")
    shop.run(expect=4)
    assert "the base is red" in shop.task()["reason"]
    approved(shop, {"old.txt": "mended"})
    shop.run()
    assert (sorted(shop.landed()), roles(shop)) == (["T-0001", "T-0002"], [])


@pytest.mark.slow
def test_a_flaky_check_costs_no_round_and_does_not_go_unnoticed(shop):
    """The project's own runs cannot keep a count, so the test decides each result."""
    fails_once = f"test -e {shop.signals}/again || {{ touch deciding; {shop.until_signal('fail')}; false; }}"
    shop.project(check=f"test ! -e T-0001.txt || {fails_once}")
    shop.add()
    running = shop.start()
    shop.until(lambda: any(shop.home.root.glob("work/*/checkout/deciding")))
    shop.signal("again")
    shop.signal("fail")
    assert running.wait(300) == 0
    assert (shop.landed(), shop.task()["rounds"]) == (["T-0001"], 1)
    assert "flaky" in prompt(shop, "judge")
    assert ["flaky" in notice.text for notice in shop.facts("noticed")] == [True]


@pytest.mark.slow
def test_a_machine_that_breaks_after_the_base_passed_costs_no_round(shop):
    shop.project(check=f"test ! -e {shop.signals}/broken -o -e {shop.signals}/mended && {CHECK}")
    approved(shop, {"a.txt": "a"})
    shop.run()
    shop.signal("broken")
    approved(shop, {"b.txt": "b"})
    shop.run(expect=4)
    assert "mend the base or the machine" in shop.task("T-0002")["command"]
    shop.signal("mended")
    shop("retry", "t2")
    shop.run()
    assert (shop.landed(), roles(shop)) == (["T-0001", "T-0002"], [])


def test_a_push_whose_answer_is_lost_is_recorded_once(shop):
    remote = shop.folder / "remote.git"
    repos.git(shop.folder, "clone", "-q", "--bare", shop.repo, remote)
    hook = remote / "hooks/reference-transaction"
    hook.write_text('#!/bin/sh\nif [ "$1" = committed ]; then echo >>pushes; kill -9 $PPID; fi\n')
    hook.chmod(0o755)
    shop.project(repo=remote.as_uri())
    shop.add()
    shop.run()
    assert (remote / "pushes").read_text() == "\n"
    assert [merged.merge for merged in shop.facts("merged")] == [repos.head(remote, "main")]
    assert len(shop.facts("landing_decided")) == shop.json("audit")["commits"] == 1
