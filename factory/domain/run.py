"""A run: one slow thing, done by one process."""

from typing import Literal, TypeGuard, get_args

from factory.domain import ids
from factory.domain.checks import Recipe, Step
from factory.domain.config import AgentRole
from factory.domain.process import Process
from factory.domain.record import Record
from factory.domain.usage import Allowance, Usage
from factory.domain.work import About

CheckRole = Literal["check", "proof"]
"""A `proof` run tries a task's proofs on the base, without the project's check."""
ChoreRole = Literal["sync", "land", "cleaner", "notify", "export"]
Role = AgentRole | CheckRole | ChoreRole

AGENTS: tuple[AgentRole, ...] = get_args(AgentRole)
CHECKS: tuple[CheckRole, ...] = get_args(CheckRole)
CHORES: tuple[ChoreRole, ...] = get_args(ChoreRole)

Ending = Literal[
    "done", "invalid", "unfinished", "stopped", "stuck", "overspent", "limit", "login", "outage", "fault", "lost"
]
"""How a job ended.

done: a valid result. invalid: none, even after a repair. unfinished: a coder said "done" twice without committing
a change. stopped: SIGTERM. stuck: the watchdog. overspent: the allowance. limit: a usage limit. login: an expired login
or empty credit. outage: the model's API. fault: this machine, or the agent's own process. lost: the
supervisor died without a word.
"""

Outcome = Ending | Literal["passed", "failed", "blocked", "superseded"]
"""How a run ended: as its job did, or what its result came to."""


def is_agent(role: Role) -> TypeGuard[AgentRole]:
    return role in AGENTS


class Order(Record, frozen=True):
    """What a run is to do, fixed before it starts. The same stamps go on its verdict."""

    role: Role
    base: str | None = None
    commit: str | None = None
    """What it checks out: the task's commit, a candidate or the base."""
    tree: str | None = None
    revision: int = 0
    dispute: bool = False
    """A judge is to rule on a dispute, not on the merge."""
    recipe: Recipe | None = None
    batch: tuple[str, ...] = ()
    """For the merge queue's check, the tasks in the candidate. For the cleaner, the workspaces to remove."""
    runtime: str | None = None
    model: str | None = None
    allowance: Allowance | None = None
    rationed: bool = False
    """Its allowance is what another budget has left, which is less than a run's own."""
    sandboxed: bool = True

    @property
    def player(self) -> str:
        """The runtime and the model as one name, such as `claude/strong`."""
        return "/".join(filter(None, (self.runtime, self.model)))


class Worker(Record, frozen=True):
    """Another machine, to which a run hands its job."""

    node: str
    """Its id in Nomad."""
    name: str


class Run(Record, frozen=True):
    id: str
    order: Order
    started: float
    project: str | None = None
    goal: str | None = None
    task: str | None = None
    process: Process | None = None
    launched: bool = False
    claimed: bool = False
    worker: Worker | None = None
    denials: int = 0
    stop_asked: float | None = None
    ended: float | None = None
    outcome: Outcome | None = None
    detail: str = ""
    usage: Usage = Usage()
    steps: tuple[Step, ...] = ()
    refused_hosts: tuple[str, ...] = ()

    @property
    def number(self) -> int:
        return ids.number(self.id)

    @property
    def role(self) -> Role:
        return self.order.role

    @property
    def about(self) -> About:
        return About(self.project, self.goal, self.task, self.id)

    @property
    def holder(self) -> str:
        """Whose workspace it uses. The coder and the boss keep theirs, so that their conversations can resume."""
        return self.about.subject if self.role in ("coder", "boss") else self.id
