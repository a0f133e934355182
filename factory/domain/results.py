"""What each role returns, and whether to believe its shape. Only runs import this: pydantic is slow to load."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from factory.domain.config import AgentRole, Tier
from factory.domain.errors import BadInput
from factory.domain.packet import Criterion, Packet
from factory.domain.task import MAX_ITEMS, MAX_TITLE, Brief

MAX_PLAN = 40
MAX_DEPTH = 20

Text = Annotated[str, StringConstraints(max_length=20_000)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Title = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TITLE)]


class Result(BaseModel):
    """Strict, so that "false" is never read as true. Built on first use, since a run needs only one."""

    model_config = ConfigDict(strict=True, frozen=True, defer_build=True)

    def complaint(self, packet: Packet) -> str | None:
        """What is wrong with it as an answer to this packet."""
        return None


class Blocked(Result):
    blocked: Words


class Framing(Result):
    title: Title | None = None
    criteria: list[Words] = Field([], max_length=MAX_ITEMS, description="Success criteria that can be observed.")
    question: Text = Field("", description="Instead of a goal: the one thing that only the owner can settle.")
    duplicate_of: Text = Field("", description="Instead of a goal: the id of an open goal that covers this request.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.question.strip() or self.duplicate_of or (self.title and self.criteria)):
            raise ValueError("give a title with at least one criterion, or a question")
        return self


class Team(Result):
    coder_tier: Tier
    parallelism: int = Field(ge=1, description="Coders at once on this goal.")
    budget_usd: float = Field(gt=0, allow_inf_nan=False)
    priority: int = Field(0, ge=-2, le=2)
    reason: Text = ""


class PlannedTask(Result):
    key: Title = Field(description="A short name, for other tasks' `after`.")
    title: Title
    spec: Words
    criteria: list[Words] = Field(min_length=1, description="Acceptance criteria that a stranger can check.")
    proofs: list[Words] = Field([], description="Shell commands that fail now and pass once the task is done.")
    scope: list[Words] = Field([], description="The files it should touch, as .gitignore patterns.")
    after: list[Title] = Field([], description="Keys of the tasks that must merge first.")
    covers: list[Title] = Field([], description="Ids of the goal's success criteria that it serves.")

    @property
    def brief(self) -> Brief:
        return Brief(self.title, self.spec, tuple(self.criteria), tuple(self.proofs), tuple(self.scope))


def in_order(tasks: list[PlannedTask]) -> list[PlannedTask]:
    """Each task after those that it depends on."""
    by_key = {task.key: task for task in tasks}
    return [by_key[key] for key in TopologicalSorter({task.key: task.after for task in tasks}).static_order()]


def _flaw(tasks: list[PlannedTask]) -> str | None:
    keys = Counter(task.key for task in tasks)
    if repeated := [key for key, count in keys.items() if count > 1]:
        return f"more than one task has the key {repeated[0]!r}"
    if unknown := [key for task in tasks for key in task.after if key not in keys]:
        return f"`after` names {unknown[0]!r}, which is not the key of a task in this plan"
    try:
        for task in in_order(tasks):
            task.brief.validate()
    except CycleError as cycle:
        return f"the tasks wait for each other in a cycle: {' -> '.join(cycle.args[1])}"
    except BadInput as error:
        return str(error)
    return None


class Plan(Result):
    summary: Text = ""
    tasks: list[PlannedTask] = Field(min_length=1, max_length=MAX_PLAN)

    def complaint(self, packet: Packet) -> str | None:
        covered = {id for task in self.tasks for id in task.covers}
        mends_gaps = packet.goal and packet.goal.gaps  # What the audit found met needs no task.
        if not mends_gaps and (left := [each.id for each in _criteria(packet) if each.id not in covered]):
            return f"no task covers {', '.join(left)}"
        return _flaw(self.tasks)


class Ruling(Result):
    action: Literal["clarify", "stronger", "split", "escalate"]
    reason: Words = Field(description="Your guidance for the coder, or your question for whoever is next.")
    spec: Text = Field("", description="With clarify: the task's whole new spec, if it should change.")
    tasks: list[PlannedTask] = Field([], max_length=5, description="With split: the tasks that replace it.")

    def complaint(self, packet: Packet) -> str | None:
        if self.action != "split":
            return None
        if packet.role != "lead":
            return "only the lead splits a task; clarify it, ask for a stronger model or escalate"
        return _flaw(self.tasks) if self.tasks else "a split needs the tasks that replace this one"


class Work(Result):
    status: Literal["done", "dispute", "setup"]
    summary: Text = Field("", description="What you changed and why; or, in a dispute, your argument.")
    lessons: list[Text] = Field([], max_length=5, description="Lasting facts about this project, a sentence each.")
    check: Text = Field("", description="Only if the project has no check: the shell command that should be it.")
    setup: Text = Field("", description="With `check`: the shell command that installs what it needs, if anything.")


class Finding(Result):
    severity: Literal["blocker", "note"]
    text: Text


class Assessment(Result):
    id: Title
    met: bool
    evidence: Text = ""


class Review(Result):
    summary: Text = ""
    findings: list[Finding] = Field(max_length=100)
    criteria: list[Assessment] = Field(max_length=100)

    @property
    def objects(self) -> bool:
        return any(each.severity == "blocker" for each in self.findings) or not all(each.met for each in self.criteria)

    def complaint(self, packet: Packet) -> str | None:
        shown = {each.id for each in self.criteria if each.evidence.strip()}
        left = [criterion.id for criterion in _criteria(packet) if criterion.id not in shown]
        return f"give `met` and evidence for {', '.join(left)}" if left and not self.objects else None


class Judgement(Result):
    decision: Literal["merge", "reject", "hold", "rereview"]
    reason: Text = ""


def _criteria(packet: Packet) -> tuple[Criterion, ...]:
    subject = packet.task or packet.goal
    return subject.criteria if subject else ()


def _model(role: AgentRole, on_task: bool) -> type[Result]:
    if on_task and role in ("lead", "director"):
        return Ruling
    models: dict[AgentRole, type[Result]] = {
        "boss": Framing,
        "director": Team,
        "lead": Plan,
        "coder": Work,
        "reviewer": Review,
        "qa": Review,
        "judge": Judgement,
        "pm": Review,
    }
    return models[role]


def schema(role: AgentRole, on_task: bool) -> dict[str, Any]:
    """One flat object, as tool schemas must be. Nothing is required at the top, since `blocked` stands alone."""
    own = _model(role, on_task).model_json_schema()
    own.pop("description", None)
    required = ", ".join(own.pop("required", ()))
    instead = f" Otherwise {required} must be given." if required else ""
    own["properties"]["blocked"] = {"type": "string", "description": f"Only if you cannot do the job: why.{instead}"}
    return own


def _is_deeper(value: object, levels: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(not levels or _is_deeper(each, levels - 1) for each in inner)


def parse(packet: Packet, raw: object) -> Result:
    """The typed result, or BadInput with what to mend."""
    if not isinstance(raw, dict):
        raise BadInput("there was no result; return one JSON object that follows the schema")
    if _is_deeper(raw, MAX_DEPTH):
        raise BadInput(f"the result nests more than {MAX_DEPTH} levels deep; return only what the schema has")
    model = Blocked if raw.get("blocked") else _model(packet.role, packet.task is not None)
    try:
        result = model.model_validate(raw)
    except ValidationError as error:
        flaws = [f"{'.'.join(map(str, flaw['loc'])) or 'result'}: {flaw['msg']}" for flaw in error.errors()[:5]]
        raise BadInput("; ".join(flaws)) from None
    if flaw := result.complaint(packet):
        raise BadInput(flaw)
    return result


def complaint(packet: Packet, raw: object) -> str | None:
    try:
        parse(packet, raw)
    except BadInput as error:
        return str(error)
    return None
