"""Both ways of landing, and what can go wrong on each."""

import pytest

from factory.desk.solve import take_on
from factory.domain import facts
from factory.domain.errors import FactoryError
from tests.support.repos import git

pytestmark = pytest.mark.github


def assert_audited(rig, landings=1):
    found = rig.audit()
    assert not found.problem and found.projects["shop"].verified == landings, found.problem


@pytest.mark.parametrize("protected", [False, True], ids=["by a push", "through the API"])
def test_an_issue_becomes_a_merged_pull_request_and_is_closed(rig, protected):
    github = rig.github
    github.ci = lambda commit: {"test": "success"}
    if protected:
        github.protect(["factory/gate", "test"])
    number = github.open_issue("Add a file")
    goal = take_on(rig.desk, f"http://{rig.host}/acme/shop/issues/{number}")
    rig.until("reviewer")
    pull = rig.pull("T-0001")
    assert pull["draft"] and f"Part of #{number}." in pull["body"] and "C1: It works." in pull["body"]
    assert github.statuses[pull["sha"]] == {"factory/gate": "pending"}

    assert rig.finish(goal) == "done"

    assert rig.pull("T-0001")["merged"] and rig.store.task("T-0001").merge == github.tip()
    assert len(rig.server.calls("pulls_merge")) == protected
    assert github.statuses[pull["sha"]] == {
        f"factory/{each}": "success" for each in ("reviewer", "qa", "judge", "gate")
    }
    (comment,) = pull["comments"]
    assert f"**T-0001 is merged** as {github.tip()}" in comment["body"] and "QA: Seen." in pull["body"]
    (result,) = github.issues[number]["comments"]
    assert github.issues[number]["state"] == "closed" and f"Done in #{pull['number']}." in result["body"]
    assert_audited(rig)


@pytest.mark.parametrize("protected", [False, True], ids=["by a push", "through the API"])
def test_a_squash_leaves_a_linear_history_that_the_audit_verifies(rig, protected):
    rig.project(squash=True)
    if protected:
        rig.github.protect(linear=True)
    assert rig.finish(task := rig.add()) == "merged"
    assert git(rig.github.bare, "rev-list", "--count", "main") == "2"
    assert rig.pull(task)["state"] == "closed"
    assert_audited(rig)


def test_merging_the_base_into_a_pull_request_keeps_its_verdicts_and_repeats_the_check_and_ci(rig):
    rig.github.protect()
    first, second = rig.add("One"), rig.add("Two")
    assert (rig.finish(first), rig.finish(second)) == ("merged", "merged")
    last = next(task for task in map(rig.store.task, (first, second)) if task.merge == rig.github.tip())
    assert len(last.verdicts) == 3 and last.pull.head != last.commit
    assert rig.github.statuses[last.pull.head]["factory/gate"] == "success"
    assert rig.store.checks_of("shop", git(rig.github.bare, "rev-parse", "main^{tree}"))
    assert_audited(rig, 2)


def test_a_conflict_with_the_protected_base_goes_to_the_coder(rig):
    rig.github.protect()
    task = rig.add()
    rig.until("judge")
    rig.github.commit("main", {f"{task}.txt": "Mine"})
    rig.later()
    rig.answer("judge")
    assert rig.due() == [("coder", task)] and "conflicts with the base" in rig.standing(task)["reason"]


def test_a_merge_whose_answer_was_a_502_is_recorded_exactly_once(rig):
    rig.github.protect()
    rig.server.fail("pulls_merge", 502, after=True)
    task = rig.add()
    rig.until("judge")
    rig.answer("judge")
    rig.agents()
    assert rig.pull(task)["merged"] and not rig.facts("landed")
    assert_audited(rig)
    assert rig.finish(task) == "merged"
    assert rig.facts("landed") == [facts.Landed(rig.github.tip())] and len(rig.server.calls("pulls_merge")) == 1
    assert_audited(rig)


def test_a_push_whose_answer_was_lost_is_recorded_exactly_once(rig, monkeypatch):
    repository = rig.world.repository("shop")
    land, tries = repository.land, []

    def lose_the_answer(old, new):
        tries.append(land(old, new))
        raise FactoryError("the connection was reset")

    monkeypatch.setattr(repository, "land", lose_the_answer)
    assert rig.finish(rig.add()) == "merged"
    assert len(tries) == len(rig.facts("merged")) == 1 and not rig.facts("merged_outside")
    assert_audited(rig)


def test_a_push_at_the_last_moment_gets_a_409_and_nothing_lands(rig):
    github, task = rig.github, rig.add()
    github.protect()
    before = github.tip()
    github.before_merge = lambda: github.commit(rig.pull(task)["branch"], {"late.txt": "Unreviewed"})
    rig.until("judge")
    rig.answer("judge")
    rig.later()
    assert [call.status for call in rig.server.calls("pulls_merge")] == [409]
    assert github.tip() == before and rig.status(task) == "reviewing"


def test_a_base_that_moves_at_the_last_moment_gets_a_405_and_the_task_lands_on_the_new_one(rig):
    github, moves = rig.github, [{"other.txt": "Theirs"}]
    github.protect()
    github.before_merge = lambda: moves and github.commit("main", moves.pop())
    task = rig.add()
    assert rig.finish(task) == "merged"
    assert [call.status for call in rig.server.calls("pulls_merge")] == [405, 200]
    assert len(rig.store.task(task).verdicts) == 3
    assert_audited(rig)


def test_a_tree_that_was_not_checked_freezes_landings_and_fails_the_audit(rig):
    github = rig.github
    github.protect()
    github.before_merge = lambda: (github.protect(strict=False), github.commit("main", {"other.txt": "Theirs"}))
    rig.finish(rig.add())
    assert "not what was checked" in rig.store.controls().frozen
    assert github.tip()[:12] in rig.audit().problem
    assert rig.audit([github.tip()]).problem is None


def test_a_pull_request_that_is_retargeted_at_the_last_moment_has_not_landed(rig):
    rig.github.protect()
    task, before = rig.add(), rig.github.tip()
    rig.github.before_merge = lambda: rig.github.retarget(1, "release")
    assert rig.finish(task) == "cancelled" and rig.github.tip() == before
    assert not rig.facts("landed") and rig.audit().problem is None


def test_a_needed_approval_is_waited_for_and_named(rig):
    rig.github.protect(approvals=1)
    task = rig.add()
    assert rig.finish(task) == "held"
    wait = rig.wait_of(task)
    assert wait["owner"] and "approval" in wait["reason"] and wait["command"].endswith("/pull/1")
    assert not rig.server.calls("pulls_merge")
    rig.github.review(1, "APPROVED", "Looks good")
    rig.later()
    assert rig.finish(task) == "merged" and rig.store.task(task).rounds == 1


def test_unsafe_protection_holds_every_landing_and_names_the_setting(rig):
    github, task = rig.github, rig.add()
    checks = {"required_status_checks": [{"context": "factory/gate"}], "strict_required_status_checks_policy": True}

    def obstacle():
        rig.later()
        wait = rig.wait_of(task)
        assert wait["owner"] and not rig.server.calls("pulls_merge") and not rig.facts("landing_decided")
        return wait["reason"]

    github.protect(strict=False)
    rig.until()
    assert "Require branches to be up to date" in obstacle()
    github.protect(linear=True)
    assert "squash = true" in obstacle()
    github.protect(admins=False)
    assert "Do not allow bypassing" in obstacle()
    github.protect()
    github.protection["required_pull_request_reviews"]["bypass_pull_request_allowances"] = {"teams": [{}]}
    assert "Allow specified actors" in obstacle()
    rig.server.fail("repos_get_branch_protection", 403, "Resource not accessible by personal access token")
    assert "Administration: read" in obstacle()
    github.protection, github.bypass = None, "always"
    github.rules = [{"type": "required_status_checks", "parameters": checks}]
    assert "Bypass list" in obstacle()
    github.bypass = "never"
    github.rules.append({"type": "update"})
    assert "Restrict updates" in obstacle()
    reviews = ("dismiss_stale_reviews_on_push", "require_code_owner_review", "require_last_push_approval")
    asked = dict.fromkeys((*reviews, "required_review_thread_resolution"), False)
    asked |= {"required_approving_review_count": 0, "allowed_merge_methods": ["squash"]}
    github.rules[-1] = {"type": "pull_request", "parameters": asked}
    assert "Allowed merge methods" in obstacle()
    asked["allowed_merge_methods"].append("merge")
    assert rig.finish(task) == "merged"


def test_a_pull_request_that_is_made_a_draft_again_does_not_land(rig):
    task, before, perform = rig.add(), rig.github.tip(), rig.perform

    def draft_first(run):
        if run.role == "land":
            rig.github.pulls_update(1, draft=True)
        perform(run)

    rig.perform = draft_first
    assert rig.finish(task) == "held" and "made a draft again" in rig.standing(task)["reason"]
    assert rig.github.tip() == before


def test_an_objection_between_two_polls_stops_a_landing_that_was_decided(rig):
    task, before, perform = rig.add(), rig.github.tip(), rig.perform

    def object_first(run):
        if run.role == "land":
            rig.github.review(1, "CHANGES_REQUESTED")
        perform(run)

    rig.perform = object_first
    rig.until("judge")
    rig.answer("judge")
    assert "alice: I request changes." in rig.prompt("coder", task)
    assert rig.github.tip() == before and rig.facts("landing_abandoned")
