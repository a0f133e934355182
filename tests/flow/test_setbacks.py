"""Whatever falls short goes back, and nothing lands meanwhile."""

import pytest

from tests.support import repos
from tests.support.claude import approve, commit, cues, done, on_claude, review


def outcomes(shop, role):
    return [run["outcome"] for run in shop.runs(role)]


def test_findings_resume_the_coders_conversation_and_a_real_change_gets_a_new_review(shop):
    def reviewer(cue):
        return approve(cue) if "+right" in cue.conversation.prompt else [review(cue, "No.", "The word is wrong.")]

    def coder(cue):
        return commit({"word.txt": "right\n" if "The word is wrong." in cue.conversation.prompt else "wrong\n"})

    shop.configure(roles={role: {"runtime": "scripted"} for role in ("qa", "judge")})
    shop.add()
    with on_claude(shop, coder=coder, reviewer=reviewer) as model:
        shop.run()
    assert (shop.repo / "word.txt").read_text() == "right\n"
    last = cues(model, "coder")[-1]
    assert (last.round, len(last.conversation.prompts)) == (2, 2)
    assert len({cue.conversation.session for cue in cues(model, "coder")}) == 1
    assert len({cue.conversation.session for cue in cues(model, "reviewer")}) == 2


def test_a_coder_that_is_done_with_no_change_is_told_so_in_the_same_conversation(shop):
    def coder(cue):
        return commit({"a.txt": "a"}) if "change nothing" in cue.conversation.prompt else [done()]

    shop.configure(roles={role: {"runtime": "scripted"} for role in ("reviewer", "qa", "judge")})
    shop.add()
    with on_claude(shop, coder=coder) as model:
        shop.run()
    assert (shop.landed(), outcomes(shop, "coder")) == (["T-0001"], ["done"])
    assert len(cues(model)[-1].conversation.prompts) == 2


def test_uncommitted_edits_and_an_invalid_result_are_each_mended_within_the_run(shop):
    shop.agents("""
        def coder():
            if "uncommitted changes: a.txt" in prompt:
                return commit({})
            write({"a.txt": "a"})
            return done()

        def reviewer():
            return review() if "evidence for C1" in prompt else review() | {"criteria": []}
    """)
    shop.add()
    shop.run()
    assert (shop.repo / "a.txt").read_text() == "a"
    assert (outcomes(shop, "coder"), outcomes(shop, "reviewer")) == (["done"], ["passed"])


def test_prose_or_a_cut_off_result_gets_one_repair_and_is_never_a_pass(shop):
    shop.agents("""
        def reviewer():
            sh("echo >>$TMPDIR/turns")
            return "turn " + sh("wc -l <$TMPDIR/turns") + ": APPROVED, all criteria met"

        def qa():
            return json.dumps(review())[:-1]
    """)
    shop.add()
    shop.start()
    shop.until(lambda: "invalid" in outcomes(shop, "reviewer") and "invalid" in outcomes(shop, "qa"))
    said = "".join(path.read_text() for path in shop.home.run(shop.runs("reviewer")[0]["id"]).glob("transcript*"))
    assert "turn 2: APPROVED" in said and "turn 3" not in said
    assert (shop.facts("verdict_given"), shop.runs("judge"), shop.landed()) == ([], [], [])


def test_a_fail_outlasts_an_empty_commit_and_the_leads_rewording(shop):
    shop.configure(max_rounds=1)
    shop.agents("""
        def coder():
            return commit({"a.txt": "always the same"})

        def reviewer():
            return review() if "Anything goes." in prompt else review("It is wrong.")

        plan = lead
        def lead():
            return {"action": "clarify", "reason": "Too strict.", "spec": "Anything goes."} if task else plan()
    """)
    shop.run("Add a file", "--project", "shop", expect=4)
    why = shop.json("why", "t1")
    assert (why["status"], shop.landed(), outcomes(shop, "reviewer")) == ("held", [], ["failed"])
    assert len(shop.facts("task_edited")) == 1 and len(shop.runs("coder")) > 1
    assert "It is wrong." in next(each["evidence"] for each in why["conditions"] if each["name"] == "unopposed")


@pytest.mark.slow
def test_after_max_rounds_a_task_is_held_with_its_reason_until_the_owner_retries(shop):
    shop.configure(max_rounds=2)
    shop.agents("def coder(): return commit({'a.txt': f'BROKEN {round_number}'})")
    shop.add()
    assert "factory retry T-0001" in shop.run(expect=4).stdout
    task = shop.task()
    assert task["status"] == "held" and "2 rounds" in task["reason"] and "failed with exit code 1" in task["reason"]
    assert "./a.txt" in shop.packet(shop.runs("coder")[1])["follow_up"]

    shop.agents("def coder(): return commit({'a.txt': 'mended'})")
    shop.run(expect=4)
    assert (len(shop.runs("coder")), shop.runs("reviewer")) == (2, [])
    shop("retry", "t1")
    shop.run()
    assert shop.landed() == ["T-0001"]


def test_a_project_without_a_check_lands_nothing(shop):
    shop.project(check=None)
    shop.add()
    shop.run(expect=4)
    assert "no check" in shop.task()["reason"] and shop.landed() == []


def test_a_check_that_ran_no_tests_does_not_pass(shop):
    shop.configure(max_rounds=1)
    shop.project(check="echo Ran $(ls test_* | wc -l) tests in 0.001s; echo; echo OK")
    repos.commit(shop.repo, {"test_it.py": ""})
    shop.agents("def coder(): sh('git rm test_it.py'); return commit({})")
    shop.add()
    shop.run(expect=4)
    assert "ran no tests" in shop.task()["reason"] and shop.landed() == []


def test_a_branch_that_moves_after_its_review_lands_only_what_was_reviewed(shop):
    shop.agents("def judge(): wait_for('moved'); return {'decision': 'merge', 'reason': ''}")
    shop.add()
    driver = shop.start()
    shop.until(lambda: shop.running("judge"))
    clone, reviewed = shop.home.clone("shop"), shop.facts("committed")[0].change.commit
    (checkout,) = (path.parent for path in shop.home.workspace("T-0001").glob("*/T-0001.txt"))
    repos.write(checkout, {"unreviewed.txt": "in the worktree"})
    blob = repos.git(clone, "hash-object", "-w", "--stdin", input="on the branch")
    tree = repos.git(clone, "mktree", input=f"100644 blob {blob}\tunreviewed.txt\n")
    moved = repos.git(clone, "commit-tree", tree, "-p", reviewed, "-m", "Unreviewed")
    repos.git(clone, "update-ref", "refs/heads/factory/t-0001", moved, reviewed)
    shop.signal("moved")
    assert driver.wait() == 0
    assert repos.head(shop.repo, "main^2") == reviewed
    assert repos.git(shop.repo, "ls-tree", "--name-only", "main").split() == ["README.md", "T-0001.txt"]


def test_a_task_edited_while_the_gate_checks_it_is_judged_again(shop):
    shop.project(check=f"test ! -e T-0001.txt -o ! -e owners.txt || {{ {shop.until_signal('edited')}; }}")
    shop("freeze")
    shop.add()
    shop.run(expect=4)
    repos.commit(shop.repo, {"owners.txt": "The base moves, so the merged tree needs a check."})
    shop("unfreeze")
    driver = shop.start()
    shop.until(lambda: any(each.order.batch for each in shop.facts("run_started")))
    shop.agents("def judge(): return {'decision': 'hold', 'reason': 'It no longer meets its spec.'}")
    shop("task", "edit", "t1", "--spec", "Something else.")
    shop.signal("edited")
    assert driver.wait() == 4
    assert (shop.status(), shop.landed(), len(shop.runs("reviewer"))) == ("held", [], 2)
