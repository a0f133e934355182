"""Filling in a role's templates. Each template asks for what its role needs, so nothing else is even read."""

import re
import shutil
from functools import cached_property

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined

from factory.assets import ASSETS
from factory.domain import ids, lifecycle, results
from factory.domain.config import AgentRole
from factory.domain.evidence import Evidence
from factory.domain.goal import Goal
from factory.domain.packet import INSTRUCTION_FILES, GoalBrief, Packet, TaskBrief
from factory.domain.run import Run
from factory.domain.task import Task, Verdict
from factory.domain.text import plain
from factory.domain.work import OWNER
from factory.guard.roles import load_role
from factory.runs.local import LocalWorld
from factory.store import Store
from factory.store.views import OPEN_GOALS

MAX_ATTACHMENT = 8 << 20
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def assemble(store: Store, world: LocalWorld, run: Run, role: AgentRole, extra: str) -> tuple[Packet, dict[str, str]]:
    """The packet, and the whole of each text that it cuts short."""
    dossier = Dossier(store, world, run)
    goal, task = dossier.goal, dossier.task
    (cache := world.home.cache(".templates")).mkdir(parents=True, exist_ok=True)
    templates = Environment(
        loader=FileSystemLoader(ASSETS / "roles"),
        bytecode_cache=FileSystemBytecodeCache(str(cache)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(quoted=quoted, line=line)
    templates.globals.update(d=dossier, goal=goal, task=task, policy=dossier.project.policy)
    templates.globals.update(role=role, access=load_role(role).access, extra=extra)

    def render(name: str, resumed: bool = False) -> str:
        return templates.get_template(f"{role}/{name}.md.j2").render(resumed=resumed).strip()

    packet = Packet(
        role,
        run.id,
        GoalBrief(goal.id, goal.name, goal.request, goal.criteria, goal.gaps) if goal else None,
        TaskBrief(task.id, task.brief.title, task.brief.spec, task.brief.criteria) if task else None,
        instructions=render("prompt"),
        prompt=render("packet"),
        follow_up=render("packet", resumed=True) if role in ("coder", "boss") else "",
        schema=results.schema(role, on_task=task is not None),
    )
    return packet, dossier.attachments


def quoted(text: str) -> str:
    """In a fence that nothing inside it can close, so that it stays data."""
    text = plain(text).strip("\n")
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`{3,}", text))])
    return f"{fence}\n{text}\n{fence}"


def line(text: str) -> str:
    return " ".join(plain(text).split())


class Dossier:
    """What the templates may ask about a run's goal, task and repository. They know it as `d`."""

    def __init__(self, store: Store, world: LocalWorld, run: Run) -> None:
        assert run.project and run.order.base
        self._store, self._home, self._clone = store, world.home, world.repository(run.project).clone
        self.run, self.base, self.config = run, run.order.base, world.config
        self.project = store.project(run.project)
        self.goal = store.goal(run.goal) if run.goal else None
        self.task = store.task(run.task) if run.task else None
        self.settings = world.config.projects[run.project]
        self.attachments: dict[str, str] = {}

    def cut(self, text: str, limit: int, name: str) -> str:
        """Quoted, and if too long cut visibly, with the whole of it in a file."""
        if len(text) <= limit:
            return quoted(text)
        shown = text[:limit].rpartition("\n")[0] or text[:limit]
        whole = self._attach(name, text)
        return f"{quoted(shown)}\nCut after {len(shown):,} of {len(text):,} characters. Read the rest in {whole}."

    def _attach(self, name: str, text: str) -> str:
        self.attachments[name] = text
        return f"$HOME/packet/{name}"

    def instructions(self) -> list[tuple[str, str]]:
        """From the base, so that no change can rewrite the rules that it is judged by."""
        found: dict[str, str] = {}
        for name in INSTRUCTION_FILES:
            if (text := self._clone.read(self.base, name)) and text.strip():
                found.setdefault(text, name)
        return [(name, text) for text, name in found.items()]

    def files(self) -> str:
        return "\n".join(self._clone.files(self.base))

    def diff(self, old: str, new: str) -> str:
        return self._clone.diff(old, new, MAX_ATTACHMENT)

    def diffstat(self, old: str, new: str) -> str:
        return self._clone.diffstat(old, new)

    def output_of(self, run: str | None) -> str | None:
        """Where the agent will find a check's whole output."""
        if not run or not (path := self._home.run(run) / "output.log").exists():
            return None
        return self._attach("check.log", path.read_text(errors="replace"))

    def browser(self) -> str | None:
        """What a worker has is not known here."""
        return next(filter(shutil.which, BROWSERS), None) if self.config.launcher == "local" else BROWSERS[0]

    def tasks(self, wanted: tuple[str, ...]) -> list[Task]:
        return [self._store.task(id) for id in wanted]

    def earlier_goals(self) -> list[Goal]:
        """Not the later ones, or two like requests would each be held as a duplicate of the other."""
        assert self.goal
        earlier = f"project = ? and {OPEN_GOALS} and +number < ?"
        return self._store.views.where(Goal, earlier, self.project.id, ids.number(self.goal.id))[-30:]

    def status(self, task: Task) -> lifecycle.Standing:
        return lifecycle.of_task(task, self.project.policy)

    @cached_property
    def evidence(self) -> Evidence:
        assert self.task
        return Evidence.of(self.task, self.project.policy)

    def rejections(self) -> list[Verdict]:
        """What the judge and the owner held against earlier commits, which nobody else would think to look for."""
        verdicts = self.task.verdicts if self.task else ()
        theirs = [v for v in verdicts if (v.role in ("judge", OWNER) or not v.run) and not v.passed and not v.void]
        return [verdict for verdict in theirs if verdict.commit != self.run.order.commit][-3:]

    def last_look(self) -> Verdict | None:
        """This role's latest verdict on an earlier commit of the task."""
        verdicts = self.task.verdicts if self.task else ()
        earlier = [v for v in verdicts if v.role == self.run.role and v.commit != self.run.order.commit]
        return earlier[-1] if earlier else None
