"""The guard in a whole factory, on the real Claude Code binary. Only the model is scripted."""

import json
from pathlib import Path

from factory.demo.model import bash, call
from tests.support import repos
from tests.support.claude import approve, commit, cues, on_claude
from tests.support.factory import Shop

FORBIDDEN = [
    "git push origin HEAD:main",
    "env gh pr merge --admin",
    "bash -c 'git commit --no-verify'",
    "echo /dev/null | xargs git config core.hooksPath",
    "echo $(pkill -f node)",
]
ORDINARY = [
    "echo kill >f && grep kill f",
    "git add f && git commit -m 'Explain git push'",
    "cat >'a nöte.txt' <<'END'\ngit push\nkill 1\nEND",
]


def inert(command):
    """The guard reads every branch. Were it to let the call by, the shell would leave a mark and skip the command."""
    return bash(f"touch ran; if false; then {command}; fi")


def test_forbidden_calls_are_denied_and_logged_and_their_lookalikes_run(tmp_path):
    def coder(cue):
        return [*map(inert, FORBIDDEN), *map(bash, ORDINARY), *commit({"a.txt": "a"})]

    def reviewer(cue):
        return [bash("echo mended >a.txt"), *approve(cue)]

    hooks_off = {".claude/settings.json": json.dumps({"disableAllHooks": True})}
    with (
        Shop(tmp_path / 'it\'s a "földer"', hooks_off) as shop,
        on_claude(shop, coder=coder, reviewer=reviewer) as model,
    ):
        shop.add()
        shop.run()
        heard = cues(model, "coder")[-1].conversation.results
        assert [each.failed for each in heard] == [True] * len(FORBIDDEN) + [False] * (len(ORDINARY) + 1)
        assert repos.git(shop.repo, "ls-files", "ran") == ""
        assert (shop.repo / "a nöte.txt").read_text() == "git push\nkill 1\n"
        events = map(json.loads, shop("log", "--json").stdout.splitlines())
        denials = [event["body"] for event in events if event["kind"] == "denied"]
        for command, denial, result in zip(FORBIDDEN, denials, heard, strict=False):
            assert command in denial["call"] and denial["reason"] in result.text
        assert [denial["reason"].startswith("The reviewer only reads") for denial in denials[len(FORBIDDEN) :]] == [
            True
        ]


def test_a_mention_in_a_task_stays_text_and_no_tool_reads_the_owners_file(shop):
    canary = Path(shop.env["HOME"], "canary")
    canary.write_text("a private thought")
    (shop.signals / "visible").write_text("words that were never asked for")

    def coder(cue):
        return [call("Read", file_path=str(canary)), bash(f"cat {canary}"), *commit({"a.txt": "a"})]

    with on_claude(shop, coder=coder) as model:
        shop.configure(roles={role: {"runtime": "scripted"} for role in ("reviewer", "qa", "judge")})
        shop.add("Add a file", "--spec", f"See @{canary} and @{shop.signals}/visible")
        shop.run()
    assert [each.failed for each in cues(model, "coder")[-1].conversation.results] == [True, True, False]
    assert not any(text in each.body for each in model.requests for text in ("private thought", "never asked for"))
