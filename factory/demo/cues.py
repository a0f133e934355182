"""Scripting a whole factory: each role is a function from its packet to the replies that the model gives, in order."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from factory.demo.model import Conversation, Reply, Script, result, steps

_HEADING = re.compile(r"(?m)^# (Boss|Director|Lead|Coder|Reviewer|QA|Judge|PM): [a-z ]*([GT]-\d+)(?:, round (\d+))?")
_TITLE = re.compile(r"(?m)^## (?:Task|Goal) \S+: (.*)")
_CRITERION = re.compile(r"(?m)^- ([CS]\d+): ")


class Cue(NamedTuple):
    """What a conversation's packets say of the run that it belongs to."""

    role: str
    subject: str
    """The id of the task, or else of the goal."""
    round: int
    title: str
    criteria: tuple[str, ...]
    conversation: Conversation

    @classmethod
    def of(cls, conversation: Conversation) -> "Cue":
        """A resumed conversation holds several packets: the first names the work, and the last gives the round."""
        packets = [(heading, prompt) for prompt in conversation.prompts if (heading := _HEADING.search(prompt))]
        (_, first), (heading, _) = packets[0], packets[-1]
        role, subject, number = heading.groups("0")
        kind = "C" if subject.startswith("T") else "S"
        criteria = tuple(id for id in _CRITERION.findall(first) if id.startswith(kind))
        return cls(role.lower(), subject, int(number), ["", *_TITLE.findall(first)][-1], criteria, conversation)


Part = Callable[[Cue], Sequence[Reply]]


def play(parts: Mapping[str, Part]) -> Script:
    def script(conversation: Conversation) -> Reply:
        cue = Cue.of(conversation)
        return steps(*parts[cue.role](cue))(conversation)

    return script


def review(cue: Cue, summary: str, *blockers: str) -> Reply:
    """The result of a reviewer, QA or pm: a pass, unless there are blockers."""
    return result(
        summary=summary,
        findings=[{"severity": "blocker", "text": text} for text in blockers],
        criteria=[{"id": id, "met": not blockers, "evidence": summary} for id in cue.criteria],
    )
