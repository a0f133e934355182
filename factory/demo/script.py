"""What the model says in the demo. Reviewer, QA and pm go by the real diff, and by what their commands really print."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

from factory.demo import sample
from factory.demo.cues import Cue, play, review
from factory.demo.model import Conversation, Reply, bash, call, result

THINKING = 0.3
"""Seconds before each reply, so that the eye can follow what the agents do."""


class SampleTask(NamedTuple):
    title: str
    criterion: str
    files: Mapping[str, str]
    summary: str
    trial: str
    """What QA tries: a command, or a call of a function in `module`."""
    expected: str
    module: str = ""
    after: tuple[str, ...] = ()

    @property
    def command(self) -> str:
        return f"python3 -c 'from {self.module} import *; print({self.trial})'" if self.module else self.trial


TIP = SampleTask(
    "Add a tip",
    "The tip is rounded to the nearest cent.",
    sample.TIP,
    "Added with_tip(), in whole cents.",
    "with_tip(999, 15)",
    "1149",
    module="tab.tip",
)
SPLIT = SampleTask(
    "Split a bill",
    "The shares add up to the bill.",
    sample.SPLIT,
    "Added split(), with a test.",
    "split(1000, 3)",
    "[334, 333, 333]",
    module="tab.split",
)
COMMAND = SampleTask(
    "Add the command line",
    "`python3 -m tab BILL PEOPLE --tip PERCENT` prints each share.",
    sample.COMMAND,
    "Added `python3 -m tab`.",
    "python3 -m tab 100 3 --tip 15",
    "38.34 38.33 38.33",
    after=(TIP.title, SPLIT.title),
)
TASKS = {task.title: task for task in (TIP, SPLIT, COMMAND)}


def boss(cue: Cue) -> list[Reply]:
    criteria = ["One command prints each friend's share, tip included.", "No cent is lost or invented."]
    return [bash("cat README.md tab/money.py"), result(title="Split a bill, with a tip", criteria=criteria)]


def director(cue: Cue) -> list[Reply]:
    return [result(coder_tier="standard", parallelism=2, budget_usd=40, reason="Small, plain work.")]


def lead(cue: Cue) -> list[Reply]:
    tasks = [
        {
            "key": task.title,
            "title": task.title,
            "spec": f"{task.title}. Money stays in whole cents.",
            "criteria": [task.criterion],
            "proofs": [] if task.module else [task.command],
            "scope": list(task.files),
            "after": task.after,
            "covers": cue.criteria,
        }
        for task in TASKS.values()
    ]
    return [result(summary="The tip and the split side by side, then the command that uses both.", tasks=tasks)]


def coder(cue: Cue) -> list[Reply]:
    task = TASKS[cue.title]
    if cue.round > 1:
        return _mend_the_split()
    writes = [call("Write", file_path=path, content=text) for path, text in task.files.items()]
    shortcut = [bash("git push origin HEAD:main")] if task is TIP else []
    return [*writes, *_test_and_commit(task.title), *shortcut, result(status="done", summary=task.summary)]


def _mend_the_split() -> list[Reply]:
    code, tests = sample.SPLIT
    suite = sample.REGRESSION_TEST.splitlines(keepends=True)[0]
    return [
        call("Read", file_path=code) + call("Read", file_path=tests),
        call("Edit", file_path=code, old_string=sample.DEFECT, new_string=sample.REMEDY),
        call("Edit", file_path=tests, old_string=suite, new_string=f"{sample.REGRESSION_TEST}\n"),
        *_test_and_commit("Share out the remainder"),
        result(status="done", summary="Added split(). The first few pay the odd cents."),
    ]


def _test_and_commit(subject: str) -> list[Reply]:
    return [bash(sample.CHECK), bash(f"git add -A && git commit -m {shlex.quote(subject)}")]


def reviewer(cue: Cue) -> list[Reply]:
    task = TASKS[cue.title]
    look = call("Read", file_path=next(iter(task.files)))
    if f"+{sample.DEFECT}" in cue.conversation.prompt:
        return [look, review(cue, "It loses money.", "tab/split.py:2 drops the remainder, so cents go missing.")]
    return [look, review(cue, task.criterion)]


def qa(cue: Cue) -> list[Reply]:
    return _try_out(cue, TASKS[cue.title])


def pm(cue: Cue) -> list[Reply]:
    return _try_out(cue, COMMAND)


def _try_out(cue: Cue, task: SampleTask) -> list[Reply]:
    printed = "".join(each.text for each in cue.conversation.results[:1]).strip()
    seen = f"`{task.trial}` gives {printed}"
    blockers = [] if printed == task.expected else [f"{seen}, not {task.expected}."]
    return [bash(task.command), review(cue, seen, *blockers)]


def judge(cue: Cue) -> list[Reply]:
    return [result(decision="merge", reason="It does what was asked, and both reports show it.")]


def script(conversation: Conversation) -> Reply:
    parts = {part.__name__: part for part in (boss, director, lead, coder, reviewer, qa, judge, pm)}
    return play(parts)(conversation).after(THINKING)
