"""The last word before a base moves, and how a merge commit records it. The audit asks the same again later."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from factory.domain import gate
from factory.domain.goal import Goal
from factory.domain.outcomes import TreeOutcome, assess
from factory.domain.project import Policy
from factory.domain.run import Run
from factory.domain.task import Task, VerdictRole
from factory.domain.text import plain
from factory.domain.work import OWNER

TASK, LOG = "Factory-Task", "Factory-Log"
_VERDICTS: dict[str, VerdictRole] = {"Factory-Reviewer": "reviewer", "Factory-QA": "qa", "Factory-Judge": "judge"}


class Case(NamedTuple):
    """Everything that bears on landing one tree."""

    tree: str
    tasks: Sequence[Task]
    goals: Sequence[Goal]
    checks: Sequence[Run]
    policy: Policy
    frozen: bool

    @property
    def outcome(self) -> TreeOutcome:
        own = [run for run in self.checks if run.order.tree == self.tree]
        return assess(own, self.policy.recipe(*self.tasks))

    def refusal(self) -> str | None:
        if self.frozen:
            return "landings are frozen"
        if not self.tasks or any(task.end for task in self.tasks):
            return "there is no open task to land"
        if stopped := [goal.id for goal in self.goals if goal.hold or goal.end]:
            return f"{stopped[0]} is held or has ended"
        for task in self.tasks:
            if unmet := [condition for condition in gate.conditions(task, self.policy) if not condition.met]:
                return f"{task.id} fails the gate's condition `{unmet[0].name}`: {unmet[0].evidence}"
        if self.outcome.colour != "green":
            return f"the check and the proofs have not passed on the tree {self.tree}"
        return None

    def trailers(self, task: Task, log_head: str) -> dict[str, str]:
        verdicts = {
            key: [verdict.run or OWNER for verdict in gate.passes(task, role)] for key, role in _VERDICTS.items()
        }
        return {
            TASK: task.id,
            **({"Factory-Goal": task.goal} if task.goal else {}),
            "Factory-Revision": str(task.revision),
            **{key: " ".join(runs) for key, runs in verdicts.items()},
            "Factory-Check": " ".join(run.id for run in self.outcome.runs),
            LOG: log_head,
        }

    def message(self, task: Task, log_head: str) -> str:
        """The summary is one indented paragraph, so that nothing in it can pass for a trailer."""
        summary = textwrap.fill(
            textwrap.shorten(plain(task.summary), 1500), 76, initial_indent="  ", subsequent_indent="  "
        )
        trailers = "\n".join(f"{key}: {value}" for key, value in self.trailers(task, log_head).items())
        return "\n\n".join(filter(None, (f"{task.id}: {plain(task.brief.title)}", summary, trailers)))
