"""Collaborators are heard, and strangers are not."""

import pytest

from factory.desk.solve import take_on
from factory.domain import facts, gate
from factory.domain.errors import BadInput, Refused
from tests.support.office import planned
from tests.support.repos import git

pytestmark = pytest.mark.github


def everything_logged(rig):
    return repr([row.event for row in rig.store.rows()])


@pytest.fixture
def task(rig):
    """With pull request 1, before the judge."""
    rig.until("judge", id := rig.add())
    return id


def test_a_collaborators_comments_resume_the_coder_and_a_strangers_never_reach_the_log(rig, task):
    rig.github.comment(1, "Rename it", kind="on_lines", path="a.py", line=3)
    for login in ("mallory", "reader", "helper[bot]"):
        rig.github.comment(1, "STRANGE", by=login, author_association="COLLABORATOR")
        rig.github.review(1, "CHANGES_REQUESTED", "STRANGE", by=login)
    rig.answer("judge")
    job = rig.job("coder")
    assert "alice on a.py:3: Rename it" in job.packet.follow_up and job.session == task
    assert "STRANGE" not in everything_logged(rig)
    rig.github.comment(1, "And add a test")
    rig.later()
    rig.answer("coder")
    assert rig.store.task(task).comments == ("alice: And add a test",)
    assert rig.finish(task) == "merged"


def test_a_comment_that_asks_for_nothing_is_answered_and_judged_again(rig, task):
    rig.github.comment(1, "Why a file?")
    rig.answer("judge")
    rig.answer("coder", status="dispute", summary="The task asks for one.")
    assert rig.due() == [("judge", task)] and "Why a file?" in rig.prompt("judge")
    assert rig.finish(task) == "merged"
    assert "The task asks for one." in rig.pull(task)["comments"][0]["body"]


def test_250_comments_are_each_heard_once_even_if_the_cache_is_lost(rig, task):
    for n in range(250):
        rig.github.comment(1, f"Point {n}.")
    rig.later()
    (rig.shop.home.clone("shop") / "github.json").unlink()
    rig.later()
    (heard,) = rig.facts("commented")
    assert heard.text.split("\n\n") == [f"alice: Point {n}." for n in range(250)]
    assert len(rig.server.calls("issues_create_comment")) == 1


def test_a_comment_in_the_same_second_as_a_poll_is_not_missed(rig, task):
    rig.later()
    rig.github.comment(1, "One", by="mallory")
    rig.desk.decide(rig.store.task(task), lambda _: [facts.Said("owner", "Hello")])
    rig.agents()
    stamp = rig.pull(task)["updated_at"]
    rig.github.comment(1, "Two")
    rig.pull(task)["updated_at"] = stamp
    rig.later()
    assert rig.store.task(task).comments == ("alice: Two",)


def test_a_collaborators_push_voids_the_verdicts_and_lands_only_after_new_ones(rig, task):
    theirs = rig.github.commit(rig.pull(task)["branch"], {"theirs.txt": "By hand"})
    rig.later()
    assert rig.store.task(task).commit == theirs and rig.status(task) == "reviewing"
    assert rig.facts("committed")[-1].by == "collaborator"
    assert rig.finish(task) == "merged" and rig.github.holds(theirs)
    assert rig.audit().problem is None


@pytest.mark.parametrize("file", ["theirs.txt", "a.txt"], ids=["merged", "in conflict"])
def test_a_push_that_races_with_the_coders_is_never_overwritten(rig, task, file):
    rig.answer("judge", decision="reject", reason="Again.")
    rig.run("coder")
    rig.answer("coder", files={"a.txt": "The coder's"})
    ours = rig.store.task(task).commit
    theirs = rig.github.commit(rig.pull(task)["branch"], {file: "By hand"})
    rig.later()
    assert rig.github.holds(theirs, rig.pull(task)["sha"]) and rig.pull(task)["sha"] == rig.store.task(task).commit
    assert git(rig.shop.home.clone("shop"), "for-each-ref", f"--contains={ours}")


def test_a_collaborators_closing_or_merging_is_recorded_as_theirs(rig):
    closed, merged, cancelled = rig.add("One"), rig.add("Two"), rig.add("Three")
    for id in (closed, merged, cancelled):
        rig.answer("coder", id)
    rig.agents()
    rig.github.close(rig.pull(closed)["number"])
    rig.github.merge(rig.pull(merged)["number"])
    rig.desk.cancel(rig.store.task(cancelled), "")
    rig.later()
    assert "collaborator: alice closed" in rig.store.task(closed).end_reason
    assert (rig.status(merged), rig.store.task(merged).end_reason) == ("merged", "by alice, outside the gate")
    assert rig.pull(cancelled)["state"] == "closed"
    found = rig.audit()
    assert (found.problem, found.projects["shop"].verified) == (None, 0)


def test_a_pull_request_that_is_merged_into_another_branch_is_cancelled_and_holds_its_dependents(rig, task):
    dependent = rig.add("Next", after=[task])
    rig.github.retarget(1, "release")
    rig.github.merge(1)
    assert not rig.later()
    assert rig.status(task) == "cancelled" and "into release, not main" in rig.store.task(task).end_reason
    assert rig.status(dependent) == "held"


def test_the_pm_audits_a_base_that_holds_what_a_person_merged_in_the_middle_of_a_poll(rig, monkeypatch):
    rig.plan(planned("a"))
    rig.until("judge")
    github, listing = rig.github, rig.github.pulls_list

    def merge_first(**query):
        if not github.issues[1]["merged"]:
            github.merge(1)
        return listing(**query)

    monkeypatch.setattr(github, "pulls_list", merge_first)
    rig.later()
    assert rig.run("pm").order.base == github.issues[1]["merge_commit_sha"]


@pytest.mark.parametrize("unlisted", [False, True], ids=["seen by a poll", "between a poll and the verdicts"])
def test_a_pull_request_that_is_made_a_draft_again_after_a_new_push_is_held(rig, task, unlisted):
    rig.desk.announce(facts.Frozen(""))
    rig.answer("judge")
    rig.agents()
    assert not rig.pull(task)["draft"]
    rig.github.comment(1, "Rename it")
    rig.later()
    rig.until("judge")
    rig.desk.announce(facts.Unfrozen())
    rig.later()
    rig.later()
    if unlisted:
        rig.pull(task)["draft"] = True
    else:
        rig.github.pulls_update(1, draft=True)
    assert rig.finish(task) == "held" and "made a draft again" in rig.standing(task)["reason"]
    assert rig.pull(task)["draft"]
    rig.github.pulls_update(1, draft=False)
    rig.desk.decide(rig.store.task(task), lambda _: [facts.Retried()])
    assert rig.finish(task) == "merged"


@pytest.mark.parametrize("draft", [False, True], ids=["made a draft since", "a draft all along"])
def test_a_pull_request_that_was_taken_on_is_held_only_by_a_new_draft(rig, draft):
    rig.github.commit("fix", {"fix.txt": "x"}, rig.github.tip())
    task = take_on(rig.desk, f"http://{rig.host}/acme/shop/pull/{rig.github.open_pull('fix', 'A fix', draft=draft)}")
    rig.github.pulls_update(1, draft=True)
    assert rig.finish(task) == ("merged" if draft else "held")


def test_a_label_starts_work_only_when_someone_with_write_access_vouches_for_the_text(rig):
    github = rig.github
    rig.project(label="factory")
    good = github.open_issue("Add a file", "Please.<!-- STRANGE -->", by="mallory")
    github.comment(good, "STRANGE", by="mallory")
    github.comment(good, "Call it a.txt")
    edited, unvouched, taken = (github.open_issue("STRANGE", by=login) for login in ("mallory", "alice", "alice"))
    github.commit("fix", {"fix.txt": "x"}, github.tip())
    github.refer(github.open_pull("fix", "A fix"), taken)
    for number in (good, edited, taken):
        github.label(number, "factory")
    github.label(unvouched, "factory", by="reader")
    rig.now += 30
    github.issues_update(edited, body="STRANGE")
    rig.later()
    rig.later()
    (requested,) = rig.facts("requested")
    assert requested.issue == good and "Please.\n\nalice: Call it a.txt" in rig.prompt("boss")
    assert "STRANGE" not in everything_logged(rig)
    assert [notice.command[-1] for notice in rig.facts("noticed")] == [str(edited), str(unvouched)]
    with pytest.raises(Refused, match="already has a pull request"):
        take_on(rig.desk, f"http://{rig.host}/acme/shop/issues/{taken}")


@pytest.mark.parametrize("fork", [False, True], ids=["from a branch", "from a fork"])
def test_an_existing_pull_request_goes_through_review_qa_and_the_judge(rig, fork):
    theirs = rig.github.commit("fix", {"fix.txt": "x"}, rig.github.tip())
    url = f"http://{rig.host}/acme/shop/pull/{rig.github.open_pull('fix', 'A fix', 'My words', fork=fork)}"
    task = take_on(rig.desk, url)
    assert take_on(rig.desk, url + "/files") == task
    assert sorted(rig.due()) == [("qa", task), ("reviewer", task)]
    assert rig.finish(task) == "merged" and rig.github.holds(theirs)
    rig.github.refresh()
    original = rig.github.issues[1]
    assert original["merged"] and original["body"] == "My words" and len(rig.github.pulls) == 1 + fork


def take_on_a_fork(rig):
    rig.github.commit("fix", {"fix.txt": "A stranger's"}, rig.github.tip())
    number = rig.github.open_pull("fix", "A fix", by="mallory", fork=True)
    return take_on(rig.desk, f"http://{rig.host}/acme/shop/pull/{number}")


def pushed(rig):
    rig.later()
    return git(rig.github.bare, "for-each-ref", "--format=%(objectname)", "refs/heads/factory/")


def test_each_commit_of_a_task_from_a_fork_is_pushed_only_with_its_own_verdicts(rig):
    task = take_on_a_fork(rig)
    first = rig.store.task(task).commit
    rig.github.ci = lambda commit: {"test": "failure" if commit == first else "success"}
    for role in ("reviewer", "qa", "judge"):
        assert not pushed(rig) and "from a fork" in gate.ci(rig.store.task(task)).evidence
        rig.answer(role)
    assert pushed(rig) == first
    rig.until("judge")
    assert pushed(rig) == first != rig.store.task(task).commit
    assert rig.finish(task) == "merged" and rig.audit().problem is None


def test_code_from_a_fork_is_not_pushed_before_an_approval_that_the_gate_asks_for(rig):
    rig.project(autonomy="approve")
    task = take_on_a_fork(rig)
    assert rig.finish(task) == "held" and not pushed(rig)
    assert rig.standing(task)["command"] == f"factory approve {task}"
    rig.desk.approve(rig.store.task(task), None, False)
    assert rig.finish(task) == "merged"


def test_solve_refuses_what_is_no_open_issue_of_a_project(rig):
    for url in ("12", "https://example.com/acme/shop/issues/1", f"http://{rig.host}/acme/other/issues/1"):
        with pytest.raises(BadInput):
            take_on(rig.desk, url)
    assert not rig.server.exchanges
    with pytest.raises(BadInput, match="no issue or pull request 9"):
        take_on(rig.desk, f"http://{rig.host}/acme/shop/issues/9")


@pytest.mark.parametrize("new_number", [7, 1])
def test_solve_refuses_an_issue_that_was_transferred_to_another_repository(rig, new_number):
    rig.github.transfer(rig.github.open_issue("Add a file"), new_number)
    with pytest.raises(Refused, match=f"transferred to .*/acme/elsewhere/issues/{new_number}"):
        take_on(rig.desk, f"http://{rig.host}/acme/shop/issues/1")
    assert not rig.facts("requested")
