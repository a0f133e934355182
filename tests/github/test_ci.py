"""The repository's own CI, on pull requests and on the base."""

import pytest

from factory.domain import facts, gate
from factory.domain.plan import plan
from factory.forges.github import checks
from factory.runs.hosted.link import Link
from factory.tick.look import look
from tests.github.stand_in import Flow
from tests.support.repos import git

pytestmark = pytest.mark.github


def red_when(github, word):
    seen = {}

    def ci(commit):
        if commit not in seen:
            seen[commit] = git(github.bare, "grep", "-l", word, commit, check=False)
        return {"test": "failure" if seen[commit] else "success"}

    github.ci = ci


def test_a_red_job_sends_its_log_to_the_coder(rig):
    red_when(rig.github, "WRONG")
    task = rig.add()
    rig.answer("coder", files={"a.txt": "WRONG"})
    rig.until("coder")
    prompt = rig.prompt("coder")
    assert "test says 2 + 2 is not 5\n##[error]Exit code 1" in prompt and "Tidying" not in prompt
    rig.answer("coder", files={"a.txt": "Right"})
    assert rig.finish(task) == "merged"


def test_pending_ci_is_waited_for_without_a_model_and_then_held(rig):
    base, task = rig.github.tip(), rig.add()
    rig.github.ci = lambda commit: {"test": "success" if commit == base else None}
    rig.until()
    assert not rig.later(600) and not plan(look(rig.store, rig.world, {})[0], rig.now).settled
    rig.later(3600)
    standing = rig.standing(task)
    assert (standing["status"], standing["command"]) == ("held", f"factory retry {task}")
    assert "test has not finished" in standing["reason"] and rig.github.tip() == base
    rig.desk.decide(rig.store.task(task), lambda _: [facts.Retried()])
    assert rig.status(task) == "landing"
    rig.github.ci = lambda commit: {"test": "success"}
    assert rig.finish(task) == "merged"


def test_a_cancelled_workflow_run_counts_until_another_run_of_that_workflow_has_finished(rig):
    base, task = rig.github.tip(), rig.add()
    runs = [Flow(1, "cancelled", {"test": "cancelled"}), Flow(2, "success", {"test": "success"})]
    rig.github.workflow_runs = lambda commit: [] if commit == base else runs
    rig.until()
    rig.later()
    assert rig.status(task) == "landing"
    runs[0] = Flow(1, "cancelled", {"test": "cancelled", "summary": "failure"})
    runs.append(Flow(1, None, {}))
    rig.later()
    assert rig.status(task) == "landing"
    runs[-1] = Flow(1, "success", {"test": "success", "summary": "success"})
    assert rig.finish(task) == "merged" and rig.store.task(task).rounds == 1


def test_a_failed_job_stops_counting_once_a_later_run_of_its_workflow_passes_it(rig):
    base, task = rig.github.tip(), rig.add()
    runs = [Flow(1, "failure", {"test": "failure"})]
    rig.github.workflow_runs = lambda commit: [] if commit == base else runs
    rig.answer("coder")
    rig.later()
    assert gate.current_ci(rig.store.task(task)).state == "red"
    runs.append(Flow(1, "success", {"test": "success"}))
    rig.later(100)
    assert gate.current_ci(rig.store.task(task)).state != "red"


def test_only_the_same_job_in_a_later_run_of_the_same_workflow_and_event_lifts_a_failure(rig):
    client, failed = Link(rig.store, rig.world, "shop").client, Flow(1, "failure", {"test": "failure"})

    def jobs(*runs):
        rig.github.workflow_runs = lambda commit: runs
        found = checks.read(client, rig.github.tip())
        return "failed" if found.failed else "unfinished" if found.unfinished else "passed"

    passed = Flow(1, "success", {"test": "success"})
    assert jobs(failed, passed) == "passed"
    assert jobs(failed, Flow(1, None, {"test": None})) == "unfinished"
    assert jobs(passed, failed) == "failed"
    assert jobs(failed, passed._replace(workflow=2)) == "failed"
    assert jobs(failed, passed._replace(event="push")) == "failed"
    assert jobs(failed, passed._replace(jobs={"test": "skipped"})) == "failed"
    assert jobs(failed, passed._replace(jobs={"lint": "success"})) == "failed"


def test_a_required_check_that_never_appears_is_not_green(rig):
    rig.github.protect(["factory/gate", "lint"])
    rig.github.ci = lambda commit: {"test": "success"}
    task = rig.add()
    rig.until()
    rig.later(4000)
    assert rig.status(task) == "held" and "the required lint has not appeared" in rig.standing(task)["reason"]


def test_a_red_status_counts_and_a_forged_one_of_the_factorys_does_not(rig):
    task = rig.add()
    rig.until("reviewer")
    statuses = rig.github.statuses[rig.pull(task)["sha"]]
    statuses |= {f"factory/{each}": "success" for each in ("gate", "reviewer", "qa", "judge")}
    rig.github.label(1, "approved")
    rig.later()
    assert not gate.admits(rig.store.task(task), rig.store.project("shop").policy) and rig.status(task) == "reviewing"
    statuses["jenkins"] = "error"
    rig.later()
    assert rig.status(task) == "coding" and "jenkins failed" in rig.standing(task)["reason"]


def test_a_red_base_stops_landings_and_gets_one_repair(rig):
    red_when(rig.github, "WRONG")
    broken, task = rig.github.commit("main", {"a.txt": "WRONG"}), rig.add()
    rig.answer("coder", task)
    for role in ("reviewer", "qa", "judge"):
        rig.answer(role, task)
    assert [run.task for run in rig.later(200)] == ["T-0002"] and "2 + 2" in rig.prompt("coder")
    assert "base's own CI is red" in rig.wait_of(task)["reason"] and rig.github.tip() == broken
    rig.answer("coder", "T-0002", files={"a.txt": "Right"})
    assert rig.finish(task) == "merged"
    assert len(rig.facts("task_filed")) == 2 and rig.store.task(task).rounds == 1
    assert rig.audit().problem is None


def test_a_repair_that_did_not_help_is_not_repeated_and_cancelling_the_next_lets_green_pull_requests_land(rig):
    github = rig.github
    github.ci = lambda commit: {"deploy": "failure"} if commit == github.tip() else {"test": "success"}
    rig.project(label="factory")
    rig.agents()
    assert rig.finish("T-0001") == "merged"
    rig.later()
    assert rig.status("T-0002") == "held" and "if their own CI is green" in rig.standing("T-0002")["reason"]
    rig.desk.cancel(rig.store.task("T-0002"), "")
    assert rig.finish(rig.add()) == "merged" and len(rig.facts("task_filed")) == 3


def test_cancelling_a_repair_does_not_land_a_pull_request_that_fails_as_its_base_does(rig):
    rig.github.ci = lambda commit: {"lint": "failure"}
    task, before = rig.add(), rig.github.tip()
    rig.agents()
    rig.desk.cancel(rig.store.task(rig.store.project("shop").hosting.repair), "")
    rig.until()
    rig.later(4000)
    assert rig.status(task) == "held" and "lint failed on its base too" in rig.standing(task)["reason"]
    assert rig.github.tip() == before
