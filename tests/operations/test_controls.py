import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from factory.demo.model import bash
from factory.domain.run import Order, Run
from factory.reports import transcript
from tests.operations.looking import BUSY_CODER, is_gone, process_of, saved_files, until_waiting
from tests.support import claude, repos
from tests.support.factory import FACTORY


@pytest.mark.slow
def test_an_owner_watches_stops_and_retries_a_task_under_a_factory_that_stays(shop):
    shop.agents(BUSY_CODER)
    shop.configure(max_agents=1)
    shop("pause")
    running = shop.start("--forever")
    shop.add()
    shop.until(lambda: "paused" in shop.task()["reason"])
    assert shop.runs() == []
    shop("resume")
    run = until_waiting(shop)
    supervisor = process_of(shop, run)
    assert ("coder", "T-0001") in [(each["role"], each["subject"]) for each in shop.json("agents")]
    assert "waiting for go" in shop("watch", "t1", "--once").stdout

    shop.add("Queued")
    shop.until(lambda: "slot" in shop.task("T-0002")["reason"])
    limits = shop.json("limits")
    assert limits["slots"][0] == {"what": "agents", "now": 1, "limit": 1, "setting": "max_agents", "reached": True}
    assert [each["subject"] for each in limits["budgets"]] == ["day", "T-0001", run["id"]]
    assert "waits for a free slot" in shop("limits").stdout
    shop("task", "cancel", "t2")

    shop("stop", "t1")
    shop.until(lambda: is_gone(supervisor))
    assert {"committed.txt", "draft.txt"} <= saved_files(shop)
    assert [need["subjects"] for need in shop.json("inbox")] == [["T-0001"]]
    shop("tell", "t1", "Mind the gap")
    shop("retry", "t1")
    followed = [json.loads(line) for line in shop("watch", "t1", "--json").stdout.splitlines()]
    assert shop.landed() == ["T-0001"]
    assert followed[-1]["role"] == "judge"
    assert "Mind the gap" in shop.packet(shop.runs("coder")[-1])["prompt"]
    assert "+uncommitted" in shop("diff", "t1").stdout
    assert "[exit 0" in shop("watch", shop.runs("check")[-1]["id"]).stdout
    running.send_signal(signal.SIGINT)
    assert running.wait(60) == 130


def test_a_blocked_coder_goes_on_with_the_owners_answer(shop):
    shop.agents("def coder(): return {'blocked': 'Thanks.' if 'Use teal' in prompt else 'Which colour?'}")
    shop.add()
    shop.run(expect=4)
    assert "Which colour?" in shop("inbox").stdout
    shop("answer", "t1", "Use teal")
    assert "Thanks." in shop.run(expect=4).stdout


def test_what_the_owner_tells_reaches_claude_code_in_mid_run(shop):
    with claude.on_claude(shop, coder=lambda cue: [bash(f"echo {cue.conversation.step}; sleep 0.2")]) as model:
        shop.add(), shop("tick")
        shop.until(lambda: model.requests)
        shop("tell", "t1", "Use the retry helper")
        shop.until(lambda: "Use the retry helper" in model.requests[-1].body)
        assert len(shop.runs("coder")) == 1
        shop("stop", "t1")


def test_the_owner_takes_a_task_over_and_their_commit_faces_the_whole_gate(shop):
    shop.agents(BUSY_CODER.replace("wait_for(", "write({'.git/hooks/pre-commit': 'exit 1'}); wait_for("))
    shop.add()
    shop("takeover", "t1", "--done", expect=4)
    shop("tick"), until_waiting(shop)
    checkout = Path(shop("takeover", "t1").stdout.strip())
    assert "draft.txt" in saved_files(shop)
    assert not (checkout / ".git/hooks/pre-commit").exists()
    assert "--done" in shop.run(expect=4).stdout
    assert "draft.txt" in shop("takeover", "t1", "--done", expect=4).stderr
    commit = repos.commit(checkout, {"mine.txt": "by hand"})
    shop("takeover", "t1", "--done")
    shop.run()
    assert (shop.repo / "mine.txt").exists()
    assert [(each.by, each.change.commit) for each in shop.facts("committed")] == [("owner", commit)]
    assert sorted(each.verdict.role for each in shop.facts("verdict_given")) == ["judge", "qa", "reviewer"]
    shop("takeover", "t1", expect=4)


def test_a_task_that_nobody_has_begun_can_be_taken_over_and_handed_back_untouched(shop):
    shop.add()
    assert Path(shop("takeover", "t1").stdout.strip(), "README.md").exists()
    assert shop.task()["command"] == "factory takeover T-0001 --done"
    for other in ("approve", "hold", "stop", "reject"):
        assert "--done" in shop(other, "t1", expect=4).stderr
    shop("answer", "t1", "Go on.", expect=4)
    assert "no new commit" in shop("takeover", "t1", "--done").stdout
    assert shop.status() == "todo"


@pytest.mark.slow
def test_a_retry_ends_a_takeover_only_where_a_coder_would_go_on_from_it(shop):
    shop.add()
    repos.commit(Path(shop("takeover", "t1").stdout.strip()), {"mine.txt": "by hand"})
    shop("retry", "t1"), shop("freeze"), shop.run(expect=4)
    assert [each.change.paths for each in shop.facts("committed")] == [("T-0001.txt", "mine.txt")]
    shop("takeover", "t1")
    assert "--done" in shop("retry", "t1", expect=4).stderr


@pytest.mark.slow
def test_work_by_hand_waits_for_its_dependency_and_is_not_charged_with_the_base_that_it_merged_in(shop):
    shop("hold", shop.add()), shop.add("Second", "--after", "t1")
    checkout = Path(shop("takeover", "t2").stdout.strip())
    repos.commit(checkout, {"mine.txt": "by hand"})
    repos.commit(shop.repo, {"CLAUDE.md": "Be strict."})
    repos.git(checkout, "pull", "-q", "--no-rebase", "--no-edit", shop.repo, "main")
    shop("takeover", "t2", "--done")
    shop.run(expect=4)
    assert [each.change.paths for each in shop.facts("committed")] == [("mine.txt",)]
    assert (shop.landed(), shop.task("T-0002")["reason"]) == ([], "it waits for T-0001 to merge")


def test_watching_a_run_ends_with_the_run(shop):
    shop.agents("def coder(): wait_for('go'); print('\\x1b[2Jlast words'); return {'blocked': 'No.'}")
    shop.add(), shop("tick")
    command = [*FACTORY, "watch", until_waiting(shop)["id"]]
    with subprocess.Popen(command, env=shop.env, stdout=subprocess.PIPE, text=True) as watcher:
        assert "coder on T-0001" in watcher.stdout.readline()
        shop.signal("go")
        rest = watcher.stdout.read()
    assert " last words" in rest
    assert "ended as blocked" in rest
    shop("watch", "r99", expect=2)


def test_a_transcript_is_read_in_bounded_pages_of_whole_lines(shop):
    run, line = Run("R-00001", Order("coder"), 0), json.dumps({"kind": "say", "text": "é" * 5000}).encode() + b"\n"
    assert transcript.read(shop.home, run) == transcript.Page([], 0, False)
    shop.home.run(run.id).mkdir(parents=True)
    (path := shop.home.run(run.id) / "transcript.jsonl").write_bytes(line * 10 + line[:99])
    first = transcript.read(shop.home, run)
    second = transcript.read(shop.home, run, first.offset)
    assert (len(first.lines), first.more, len(second.lines), second.more) == (8, True, 2, False)
    path.write_bytes(line * 11)
    assert [each.text for each in transcript.read(shop.home, run, second.offset).lines] == ["é" * 5000]


@pytest.mark.slow
def test_a_coder_whose_checkout_is_not_on_this_machine_starts_from_its_saved_commits(shop):
    shop.agents(BUSY_CODER)
    shop.add(), shop("tick"), until_waiting(shop)
    shop("stop", "t1")
    shutil.rmtree(shop.home.workspace("T-0001"))
    shop.agents("")
    shop("retry", "t1"), shop.run()
    assert (shop.repo / "committed.txt").exists()
