"""Evidence, holds, the owner's decisions and disputes, through the whole factory."""

import msgspec
import pytest

from factory.domain import results
from factory.domain.packet import Packet
from factory.runs import recorder
from factory.runs.jobs import Report
from tests.queue.support import approved, prompt, roles, submitted, unmet, vouch
from tests.support import repos

GIVES_UP = 'def coder(): return {"blocked": "Not today."}\n'
DISPUTES = """
def reviewer():
    return review() if "fresh review" in prompt else review("It lacks a frob.")

def coder():
    return {"status": "dispute", "summary": "No frob is needed."}
"""


def suite(*names, skipped=()):
    marks = dict.fromkeys(skipped, "    @unittest.skip('later')\n")
    tests = "".join(f"{marks.get(name, '')}    def test_{name}(self):\n        assert True\n\n" for name in names)
    return f"import unittest\n\nclass Test(unittest.TestCase):\n{tests}"


def test_reviewer_qa_and_judge_are_told_of_idle_proofs_lost_tests_and_stray_files(shop):
    repos.commit(shop.repo, {"test_a.py": suite("one", "two"), "test_b.py": suite("three")})
    shop.project(check="python3 -B -m unittest")
    change = {"test_a.py": suite("one", "two", skipped=["two"]), "test_b.py": None, "src/a": "a", "stray": "b"}
    submitted(shop, change, proofs=("test -e README.md", "test -e src/a"), scope=("src/", "test_*"))
    shop.run()
    for text in (*(prompt(shop, role) for role in ("reviewer", "qa", "judge")), shop("why", "t1").stdout):
        assert "`test -e README.md` already passes on the base" in text
        assert "`test -e src/a` already" not in text
        assert "Fewer tests run than on the base: 1, down from 3." in text
        assert "Outside the task's scope: stray." in text
    cautions = shop.json("why", "t1")["cautions"]
    assert any("test_a.py" in each and "skip" in each for each in cautions)
    assert any("test_b.py" in each and "delete" in each for each in cautions)


@pytest.mark.slow
def test_a_failing_proof_sends_a_task_back_though_the_check_passes(shop):
    shop.agents(GIVES_UP)
    approved(shop, {"a.txt": "a"}, proofs=("grep b a.txt",))
    shop.run(expect=4)
    assert "proof `grep b a.txt` failed" in prompt(shop, "coder")
    assert shop.landed() == []


def test_protected_paths_the_checks_own_script_and_large_changes_wait_for_the_owner_and_others_land(shop):
    manifest = '{{"version": "{}", "scripts": {{"test": "{}"}}}}'.format
    repos.commit(shop.repo, {"check.sh": "test -e README.md\n", "package.json": manifest(1, "jest")})
    shop.project(check="sh check.sh || npm test", max_diff_lines=20)
    held = {
        approved(shop, {".github/workflows/ci.yml": "on: push\n"}): "protected paths (.github/workflows/ci.yml)",
        approved(shop, {"check.sh": "true\n"}): "what defines the check (check.sh",
        approved(shop, {"package.json": manifest(1, "true")}): "package.json: scripts.test",
        approved(shop, {"big.txt": "line\n" * 21}): "it is large (21 lines",
    }
    free = approved(shop, {"package.json": manifest(2, "jest"), "package-lock.json": "{}\n" * 100})
    shop.run(expect=4)
    assert shop.landed() == [free]
    for id, reason in held.items():
        assert reason in shop.task(id)["reason"]
        assert shop.task(id)["command"] == f"factory approve {id}"
    shop("approve", "t1")
    shop.run(expect=4)
    assert shop.landed() == [free, "T-0001"]


@pytest.mark.slow
def test_an_approval_is_for_one_commit_and_a_rejection_reaches_the_coder(shop):
    shop.project(autonomy="approve")
    approved(shop, {"a.txt": "a"})
    shop.run(expect=4)
    assert unmet(shop) == ["approval"]
    first = shop.json("task", "show", "t1")["commit"]
    shop("approve", "t1", "--commit", first)
    shop("reject", "t1", "Add a second file.")
    shop.run(expect=4)
    assert "Add a second file." in prompt(shop, "coder")
    assert (shop.landed(), unmet(shop)) == ([], ["approval"])
    for decision in (("approve", "t1"), ("reject", "t1", "No."), ("verdict", "t1", "qa", "pass", "Fine.")):
        assert "look again" in shop(*decision, "--commit", first, expect=4).stderr
    shop("approve", "t1")
    shop.run()
    assert [each.commit for each in shop.facts("approved")] == [first, repos.head(shop.repo, "main^2")]
    shop("audit")


@pytest.mark.parametrize(("pause", "release"), [("hold", "approve"), ("stop", "retry")])
def test_letting_a_rejected_task_go_on_does_not_take_the_rejection_back(shop, pause, release):
    approved(shop, {".ci/run": "true"})
    shop.run(expect=4)
    shop("reject", "t1", "Leave CI alone.")
    shop(pause, "t1")
    assert shop.task()["command"] == f"factory {release} T-0001"
    shop(release, "t1")
    assert (shop.status(), unmet(shop)) == ("coding", ["unopposed", "approval"])


def test_a_judges_rejection_stands_though_the_owners_came_first_and_is_taken_back(shop, office):
    office.add()
    office.until("judge")
    judge, packet = office.run("judge"), office.job("judge").packet
    shop("reject", "t1")
    rejection = results.parse(packet, {"decision": "reject", "reason": "Unsound."})
    recorder.record(office.store, judge.id, Report("done"), rejection)
    shop("approve", "t1")
    assert office.standing("T-0001")["reason"] == "judge: Unsound."


def test_approving_replaces_no_verdict_but_the_owner_may_give_one_on_the_record(shop):
    shop.agents(GIVES_UP + 'def qa(): return review("It jams the printer.")')
    vouch(shop, submitted(shop, {"a.txt": "a"}), ("reviewer",))
    shop.run(expect=4)
    shop("approve", "t1")
    shop.run(expect=4)
    assert (shop.landed(), unmet(shop)) == ([], ["open", "qa", "judge", "unopposed"])
    shop("verdict", "t1", "qa", "pass", "Tried it on the real printer")
    shop.run()
    trailers = repos.git(shop.repo, "log", "-1", "--format=%(trailers)").splitlines()
    assert {"Factory-QA: owner", f"Factory-Judge: {shop.runs('judge')[0]['id']}"} <= set(trailers)


@pytest.mark.slow
def test_no_decision_of_the_owners_lands_a_red_check(shop):
    shop.agents(GIVES_UP)
    approved(shop, {"a.txt": "BROKEN"})
    shop("approve", "t1")
    shop.run(expect=4)
    assert (shop.landed(), unmet(shop)) == ([], ["open", "check"])


@pytest.mark.slow
def test_a_dispute_may_win_a_fresh_review(shop):
    shop.agents(f"""{DISPUTES}
def judge():
    return {{"decision": "rereview" if "No frob" in prompt else "merge", "reason": "Look again."}}
""")
    vouch(shop, submitted(shop, {"a.txt": "a"}), ("qa",))
    shop.run()
    assert [run["outcome"] for run in shop.runs("reviewer")] == ["failed", "passed"]
    assert (shop.landed(), len(shop.runs("judge"))) == (["T-0001"], 2)


@pytest.mark.parametrize("decision", ["reject", "merge"])
@pytest.mark.slow
def test_a_judge_cannot_override_a_fail_and_a_finding_is_disputed_only_once(shop, decision):
    shop.agents(f'{DISPUTES}\ndef judge(): return {{"decision": "{decision}", "reason": "So be it."}}')
    shop.configure(max_rounds=1)
    vouch(shop, submitted(shop, {"a.txt": "a"}), ("qa",))
    shop.run(expect=4)
    assert (shop.landed(), len(shop.facts("disputed"))) == ([], 1)
    assert "unopposed" in unmet(shop)
    assert len(shop.runs("reviewer")) == len(shop.runs("judge")) == 1


def test_each_of_several_reviewers_passes_it_in_a_run_of_its_own_and_sees_no_others_verdict(shop):
    shop.configure(reviewers=2, max_agents=1)
    vouch(shop, submitted(shop, {"a.txt": "a"}), ("qa", "judge"))
    shop.run()
    runs = [run["id"] for run in shop.runs("reviewer")]
    assert len(runs) == 2 and "Looked." not in prompt(shop, "reviewer")
    assert f"Factory-Reviewer: {' '.join(runs)}" in repos.git(shop.repo, "log", "-1")


@pytest.mark.slow
def test_one_fail_among_several_reviewers_stands(shop):
    shop.agents(f"""{GIVES_UP}
def reviewer():
    wait_for("chosen")
    return review() if Path({str(shop.signals)!r}, packet["run"]).exists() else review("No.")
""")
    shop.configure(reviewers=2, max_agents=1)
    vouch(shop, submitted(shop, {"a.txt": "a"}), ("qa", "judge"))
    driver = shop.start()
    (first,) = shop.until(lambda: shop.running("reviewer"))
    shop.signal(first["id"])
    shop.signal("chosen")
    assert driver.wait(300) == 4
    assert [run["outcome"] for run in shop.runs("reviewer")] == ["passed", "failed"]
    assert shop.landed() == []


def test_a_late_pass_from_an_old_run_is_ignored_while_a_new_run_has_the_task(shop):
    shop.agents(f"""{GIVES_UP}
def reviewer():
    wait_for("new" if task["spec"] else "old")
    return review(*["It ignores the new spec."] * bool(task["spec"]))
""")
    vouch(shop, submitted(shop, {"a.txt": "a"}), ("qa",))
    first = shop.start()
    (old,) = shop.until(lambda: shop.running("reviewer"))
    first.kill()  # With no tick to stop it, the old run gets to finish.
    first.wait()
    shop("task", "edit", "t1", "--spec", "Something else.")
    shop.signal("old")
    shop.until(lambda: not shop.running("reviewer"))
    second = shop.start()
    shop.until(lambda: shop.running("reviewer"))
    answer = {"summary": "Late.", "findings": [], "criteria": [{"id": "C1", "met": True, "evidence": "Seen."}]}
    with shop.store() as store:
        again = results.parse(msgspec.convert(shop.packet(old), Packet), answer)
        recorder.record(store, old["id"], Report("done"), again)
    shop.signal("new")
    assert second.wait(300) == 4
    assert [run["outcome"] for run in shop.runs("reviewer")] == ["superseded", "failed"]
    assert old["id"] not in {given.verdict.run for given in shop.facts("verdict_given")}
    assert shop.landed() == [] and "judge" not in roles(shop)


def test_a_policy_that_was_edited_by_hand_shows_at_once_and_a_slip_in_the_file_hides_nothing(shop):
    submitted(shop, {"a.txt": "a"})
    assert "approval" not in unmet(shop)
    shop.project(autonomy="approve")
    assert "approval" in unmet(shop)
    shop.project(check=None)
    assert shop.json("task", "list")[0]["status"] == "held"
    shop.home.config.write_text("[projects")
    assert shop.json("task", "list")[0]["status"] == "held"
