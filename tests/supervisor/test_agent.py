import asyncio
import json
import signal

import pytest

from factory.domain.transcript import Entry
from factory.domain.usage import MAX_TOKENS, MAX_USD, Usage, Window
from factory.guard.policy import ToolCall
from factory.runs.supervisor import output
from factory.runtimes.base import Needs, Reply, RuntimeFailure

MERGE = """echo '{"decision": "merge", "reason": ""}'"""
VERDICT = {"decision": "merge", "reason": ""}


@pytest.fixture
def play(monkeypatch):
    """Stands in for a runtime with sessions and tool calls, which a `command` runtime lacks."""

    def install(converse):
        class Runtime:
            def needs(self, turn):
                return Needs()

            async def converse(self, turn, box, observer):
                return await converse(turn, observer)

        monkeypatch.setattr("factory.runtimes.load", lambda config: Runtime())

    return install


@pytest.mark.parametrize("sandboxed", [True, False])
def test_a_coders_commit_comes_back_in_a_bundle_and_its_server_is_gone(shop, sandboxed):
    shop.sandboxed = sandboxed
    report = shop.agent(f"setsid -f sleep {shop.nap} >/dev/null 2>&1; work; finish")
    assert (report.ending, report.result["status"]) == ("done", "done")
    assert shop.saved(f"{report.head}:work.txt") == "1"
    shop.until(lambda: not shop.sleepers())


def test_an_invalid_result_gets_one_repair(shop):
    script = f"if [ $turn = 1 ]; then echo approved; else told 'not valid'; {MERGE}; fi"
    assert shop.agent(script, "judge").result == VERDICT


@pytest.mark.parametrize("said", ["approved", '{"decision": "mer', '{"decision": "yes"}', "", '{"status": "setup"}'])
def test_a_second_invalid_result_is_no_result(shop, said):
    report = shop.agent(f"echo '{said}'", "judge")
    assert (report.ending, report.result) == ("invalid", None)
    assert (shop.site.workspace / "home/turns").read_text() == "\n\n"


@pytest.mark.parametrize(
    ("first", "told"), [("touch new.txt", "new.txt"), ("git commit -q --allow-empty -m x", "nothing")]
)
def test_a_coder_that_is_not_done_is_told_so_and_resumes(shop, first, told):
    assert shop.agent(f"if [ $turn = 1 ]; then {first}; else told {told}; work; fi; finish").ending == "done"


def test_a_coder_that_twice_leaves_edits_is_unfinished_and_they_are_saved(shop):
    report = shop.agent("echo draft >app.txt; finish")
    assert (report.ending, report.result, report.head) == ("unfinished", None, shop.base)
    assert shop.saved("refs/saved/work/uncommitted:app.txt") == "draft"


@pytest.mark.parametrize("result", [{"status": "dispute"}, {"blocked": "no such API"}])
def test_a_dispute_or_a_block_needs_no_commit(shop, result):
    assert shop.agent(f"echo '{json.dumps(result)}'").result == result


def test_a_reader_gets_no_set_up_cannot_write_and_follows_the_commit(shop):
    shop.project = {"setup": "mkdir out"}
    assert shop.agent(f"if touch new || test -e out; then exit 1; fi; {MERGE}", "judge").ending == "done"
    moved = shop.candidate({"app.txt": "2"})
    report = shop.agent(f"test $turn = 2; grep 2 app.txt; {MERGE}", "judge", commit=moved)
    assert (report.ending, report.head) == ("done", None)


def test_attachments_are_not_written_through_a_link(shop, tmp_path):
    (tmp_path / "owner").mkdir()
    shop.agent(f"rm -r ~/packet; ln -s '{tmp_path}/owner' ~/packet; work; finish")
    assert shop.agent("grep whole ~/packet/diff; work; finish", attachments={"diff": "whole"}).ending == "done"
    assert list((tmp_path / "owner").iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_run_and_keeps_the_work(shop, number):
    supervisor = shop.spawn(shop.agent_job(f"work; sleep {shop.nap}"))
    shop.until(shop.sleepers)
    supervisor.send_signal(number)
    report = json.loads(supervisor.communicate()[0])
    assert report["ending"] == "stopped"
    assert shop.saved(f"{report['head']}:work.txt") == "1"
    shop.until(lambda: not shop.sleepers())


def test_silence_is_stuck(shop):
    report = shop.agent(f"sleep {shop.nap}", patience=0.1)
    assert (report.ending, report.head) == ("stuck", shop.base)
    shop.until(lambda: not shop.sleepers())


@pytest.mark.slow
def test_any_output_of_a_command_is_a_sign_of_life(shop):
    chatter = "for _ in $(seq 100); do printf . >&2; sleep 0.05; done"
    assert shop.agent(f"""{chatter}; echo '{{"blocked": "slow"}}'""", patience=2).ending == "done"


def test_an_agent_that_crashes_is_a_fault_and_keeps_its_work(shop):
    report = shop.agent("work; echo out of memory >&2; exit 9")
    assert report.ending == "fault"
    assert "out of memory" in report.detail
    assert shop.saved(f"{report.head}:work.txt") == "1"


def test_work_that_cannot_be_exported_is_a_fault(shop):
    report = shop.agent("""rm -rf .git; echo '{"blocked": "lost"}'""")
    assert (report.ending, report.result) == ("fault", None)
    assert "stays in its checkout" in report.detail


def test_a_full_disk_stops_the_agent(shop):
    (shop.home / "runs/R-1").mkdir(parents=True)
    (shop.home / "runs/R-1/transcript.jsonl").symlink_to("/dev/full")
    report = shop.agent(f"sleep {shop.nap}", "judge")
    assert report.ending == "fault"
    assert "disk is full" in report.detail


def test_reports_and_transcripts_hold_no_credential_or_control_code(shop, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-dummy-key-in-use")
    script = r"""printf '%s\n' '{"decision": "hold", "reason": "\u001b[2Ja-dummy-key-in-use"}'"""
    assert shop.agent(script, "judge").result["reason"] == "[redacted]"
    assert "dummy-key" not in shop.output("transcript.jsonl")


@pytest.mark.parametrize("usage", [{"usd": 5.5}, {"input": 1001, "usd": 0}])
def test_no_repair_starts_once_dollars_or_tokens_are_spent(shop, usage):
    report = shop.agent(f"echo '{json.dumps({'usage': usage})}'", "judge")
    assert (report.ending, report.usage) == ("overspent", Usage(**usage))


@pytest.mark.parametrize("figure", [2**64, 10**400, 1e308, -1], ids=["64 bits", "no float", "a float", "negative"])
@pytest.mark.parametrize(("kind", "most"), [("input", MAX_TOKENS), ("usd", MAX_USD)])
def test_an_absurd_figure_counts_as_the_most_and_stops_the_run(shop, kind, most, figure):
    report = shop.agent(f"echo '{json.dumps({'usage': {kind: figure}})}'", "judge")
    assert (report.ending, report.usage) == ("overspent", Usage(**{kind: most}))


@pytest.mark.parametrize("figure", [float("nan"), float("inf"), float("-inf")])
def test_any_runtimes_figures_are_bounded_in_sum_and_in_the_progress_file(shop, play, figure):
    async def converse(turn, observer):
        for _ in range(2):
            observer.spent(Usage(output=figure, usd=figure))
        await asyncio.Event().wait()

    play(converse)
    report = shop.agent("", "judge")
    assert (report.ending, report.usage) == ("overspent", Usage(output=MAX_TOKENS, usd=MAX_USD))
    assert json.loads(shop.output("progress.json"))["usage"] == {"output": MAX_TOKENS, "usd": MAX_USD}


def test_an_agent_past_its_allowance_gets_no_more_tools(shop, play):
    async def converse(turn, observer):
        observer.spent(Usage(output=1001))
        assert not observer.permit(ToolCall("Read", {"file_path": "app.txt"})).allowed
        await asyncio.Event().wait()

    play(converse)
    assert shop.agent("", "judge").ending == "overspent"


def test_a_conversation_resumes_with_only_what_is_new_and_a_repair_stays_in_it(shop, play):
    turns = []

    async def converse(turn, observer):
        turns.append((turn.session, turn.text[:11], turn.allowance.tokens))
        observer.spent(Usage(input=100))
        return Reply(VERDICT if turns[1:] else None, "second")

    play(converse)
    report = shop.agent("", "judge", session="first")
    assert turns == [("first", "What is new", 1000), ("second", "Your result", 900)]
    assert (report.session, report.usage) == ("second", Usage(input=200))


def test_denials_go_to_the_coordinator_and_messages_come_from_it(shop, play):
    async def converse(turn, observer):
        assert observer.permit(ToolCall("Read", {"file_path": "app.txt"})).allowed
        assert not observer.permit(ToolCall("Bash", {"command": "git push # \x1b[0m"})).allowed
        return Reply({"blocked": await observer.message()})

    play(converse)
    shop.coordinator.inbox = ["Stop", "now"]
    assert shop.agent("").result == {"blocked": "Stop\n\nnow"}
    assert [denial[:2] for denial in shop.coordinator.denials] == [("Bash", "git push # ")]


def test_a_repeated_call_is_stuck(shop, play):
    async def converse(turn, observer):
        while True:
            observer.record(Entry("call", "make", "Bash"))
            observer.record(Entry("output", "No rule"))
            await asyncio.sleep(0.005)

    play(converse)
    assert shop.agent("", "judge").ending == "stuck"


def test_a_limit_is_reported_with_its_reset_and_cost_is_on_disk_at_once(shop, play):
    async def converse(turn, observer):
        observer.session("s")
        observer.spent(Usage(input=7))
        observer.window(Window(1, 99))
        progress = json.loads(shop.output("progress.json"))
        assert (progress["session"], progress["usage"]) == ("s", {"input": 7})
        raise RuntimeFailure("limit", "The usage limit was reached.", retry_at=99)

    play(converse)
    report = shop.agent("")
    assert (report.ending, report.retry_at, report.session, report.window) == ("limit", 99, "s", Window(1, 99))


def test_a_transcript_is_bounded_and_keeps_both_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "MAX_TRANSCRIPT", 400_000)
    transcript = output.Transcript(tmp_path, [])
    for number in range(50):
        transcript.append(Entry("output", f"{number} " + "x " * 500_000))
    entries = [json.loads(line) for line in (tmp_path / "transcript.jsonl").read_text().splitlines()]
    assert (tmp_path / "transcript.jsonl").stat().st_size <= 400_000
    assert [entries[0]["text"][:2], entries[-1]["text"][:2]] == ["0 ", "49"]
    assert [entry["kind"] for entry in entries].count("notice") == 1
    assert all(entry["at"] and len(entry["text"]) <= output.MAX_ENTRY for entry in entries)
