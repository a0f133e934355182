"""What the factory writes on GitHub. Text from agents is scanned, and can mention, close or format nothing."""

import re
from collections.abc import Sequence

from factory.domain import gate, lifecycle
from factory.domain.goal import Goal
from factory.domain.project import Policy
from factory.domain.task import Task, Verdict
from factory.domain.text import plain, shorten
from factory.host.secrets import redact

MARK = "<!-- gated-factory "
MAX_BODY = 60_000
"""GitHub takes 65,536 characters."""

_SKIP = r"\[(?=(?:skip ci|ci skip|no ci|skip actions|actions skip)\])|skip-checks(?=:)"
_LIVE = re.compile(rf"(?i)(?<!\w)@(?=\w)|#(?=\d)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)|{_SKIP}")
_CLOSES = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?::\s*|\s+)\S{0,200}?(?:#|GH-|/issues/|/pull/)\d"
_ORDER = re.compile(rf"(?i){_CLOSES}|{_SKIP}")
_WORD_JOINER = "\u2060"


def defused(text: str, secrets: Sequence[str] = ()) -> str:
    """It reads the same, and GitHub finds no mention, reference or order to skip CI in it."""
    return _LIVE.sub(rf"\g<0>{_WORD_JOINER}", redact(plain(text), secrets))


def gives_orders(commit_message: str) -> bool:
    """Whether it would close an issue or skip CI. A commit cannot be defused, since its verdicts are for its name."""
    return bool(_ORDER.search(commit_message))


def mark(subject: Task | Goal) -> str:
    return f"{MARK}{subject.id} {subject.created:.0f} -->"


class Writer:
    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets

    def _block(self, text: str, limit: int) -> str:
        text = shorten(defused(text, self._secrets), limit).strip("\n")
        fence = "~" * max([3, *(len(tildes) + 1 for tildes in re.findall("~{3,}", text))])
        return f"{fence}text\n{text}\n{fence}"

    def title(self, task: Task) -> str:
        return f"{task.id}: {defused(task.brief.title, self._secrets)}"[:256]

    def description(self, task: Task, policy: Policy, issue: int | None) -> str:
        evidence = {each.id: each for verdict in gate.passes(task, "qa") for each in verdict.criteria}
        criteria = [
            f"{each.id}: {each.text}" + (f"\n    QA: {evidence[each.id].evidence}" if each.id in evidence else "")
            for each in task.brief.criteria
        ]
        check = gate.current_check(task, policy)
        return _join(
            f"Part of #{issue}." if issue else "",
            self._block(task.summary, 2000) if task.summary else "",
            f"**Criteria**\n{self._block(chr(10).join(criteria), 8000)}",
            f"**Check**\n{self._block(check.summary, 2000)}" if check else "",
            f"Built by agents. `factory why {task.id}` shows the evidence.",
        )

    def verdicts(self, task: Task, policy: Policy) -> str:
        rows = [f"| {each.name} | {'yes' if each.met else 'no'} |" for each in gate.conditions(task, policy)]
        given = [
            *gate.passes(task, "reviewer"),
            *gate.passes(task, "qa"),
            *gate.passes(task, "judge"),
            *gate.fails(task),
        ]
        answers = [message.text for message in task.messages if message.sender == "coder"]
        landed = f" as {task.merge}" if task.end == "merged" else ""
        return _join(
            mark(task),
            f"**{task.id} is {lifecycle.of_task(task, policy).status}**{landed}. The gate, for {task.commit}:",
            "\n".join(["| Condition | Met |", "|---|---|", *rows]),
            *map(self._verdict, given[:8]),
            f"**The coder's answer to the comments**\n{self._block(answers[-1], 3000)}" if answers else "",
        )

    def _verdict(self, verdict: Verdict) -> str:
        lines = [verdict.summary, *(f"[{finding.severity}] {finding.text}" for finding in verdict.findings)]
        heading = f"**{verdict.role}: {'pass' if verdict.passed else 'fail'}** ({verdict.run or 'the owner'})"
        return f"{heading}\n{self._block(chr(10).join(lines), 2000)}"

    def result(self, goal: Goal, tasks: Sequence[Task]) -> str:
        pulls = ", ".join(f"#{task.pull.number}" for task in tasks if task.end == "merged" and task.pull)
        return _join(mark(goal), f"Done in {pulls}." if pulls else "Done.", self._block(goal.end_reason, 4000))


def _join(*parts: str) -> str:
    """Whole parts only: one that was cut could leave a fence open."""
    kept, size = [], 0
    for part in filter(None, parts):
        if (size := size + len(part) + 2) <= MAX_BODY:
            kept.append(part)
    return "\n\n".join(kept)
