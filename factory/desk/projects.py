"""Finding, registering and trying out projects."""

import re
from pathlib import Path
from typing import NamedTuple

from factory.config.meaning import is_url
from factory.config.spelling import nearest
from factory.desk.desk import Desk
from factory.domain import facts
from factory.domain.config import Config, ProjectConfig
from factory.domain.errors import BadInput, Refused
from factory.domain.run import Order, Run
from factory.domain.work import About
from factory.store.views import OPEN_GOALS, OPEN_TASKS


def named(config: Config, name: str) -> str:
    if name not in config.projects:
        hint = nearest(name, config.projects) if config.projects else "`factory init` in a repository adds one"
        raise BadInput(f"there is no project {name!r}; {hint}")
    return name


def top_of(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)


def of_folder(config: Config, folder: Path) -> str | None:
    """The project whose repository holds the folder or, outside any repository, the only project there is."""
    if (top := top_of(folder)) is None:
        return next(iter(config.projects)) if len(config.projects) == 1 else None
    return next((name for name, each in config.projects.items() if Path(each.repo).resolve() == top.resolve()), None)


def choose(config: Config, name: str | None) -> str:
    if name is not None:
        return named(config, name)
    if found := of_folder(config, Path.cwd()):
        return found
    others = f", or name one of {', '.join(config.projects)} with --project" if config.projects else ""
    raise BadInput(f"this folder is in no project; run `factory init` in a repository{others}")


class Draft(NamedTuple):
    name: str
    settings: ProjectConfig
    base: str


def draft(desk: Desk, repo: str, name: str | None, base: str | None) -> Draft:
    """Clone the repository, and propose a set-up and a check from what is on its base."""
    from factory.config.detect import propose
    from factory.forges import open_forge
    from factory.forges.local import find_repository
    from factory.git.clone import Clone

    if not is_url(repo):
        repo = str(find_repository(Path(repo).expanduser().absolute()))
    name = _free_name(desk, repo, name)
    desk.home.create()
    clone = Clone(desk.home.clone(name))
    branch, commit = open_forge(ProjectConfig(repo, base), clone).fetch()
    proposal = propose(clone.files(commit), lambda path: clone.read(commit, path))
    return Draft(name, ProjectConfig(repo, base, proposal.check, proposal.setup), branch)


def _free_name(desk: Desk, repo: str, wanted: str | None) -> str:
    """A name that the log remembers is taken too, unless it is asked for: its clone holds another repository's work."""
    if wanted is not None:
        if not re.fullmatch(r"\w[\w-]{0,63}", wanted, re.ASCII):
            raise BadInput(f"{wanted[:80]!r} will not do as a project's name; use letters, digits, - and _")
        if wanted in desk.config.projects:
            raise BadInput(f"there is already a project {wanted}; choose another --name")
        return wanted
    folder = re.split(r"[/:]", repo.rstrip("/"))[-1].removesuffix(".git")
    stem = re.sub(r"\W+", "-", folder, flags=re.ASCII).strip("-")[:50] or "project"
    taken = {*desk.config.projects, *(row["id"] for row in desk.store.query("select id from projects"))}
    return next(name for n in range(1, len(taken) + 2) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)


def register(desk: Desk, name: str, settings: ProjectConfig) -> None:
    from factory.config import edit

    edit.add_project(desk.home, name, settings.repo, base=settings.base, setup=settings.setup, check=settings.check)
    desk.adopt_config()


def try_out(desk: Desk, name: str) -> Run:
    """Run the set-up and the check on the base, in this process. It is a run like any other, so its result is kept."""
    from factory.host import processes
    from factory.runs.perform import perform

    base = desk.world.repository(name).fetch()
    recipe, sandboxed = desk.store.project(name).policy.recipe(), desk.config.sandbox == "on"
    order = Order("check", base.commit, base.commit, base.tree, recipe=recipe, sandboxed=sandboxed)
    with desk.writing() as store:
        store.append(About(name), facts.BaseSeen(base))
        id = store.next_id("run")
        store.append(About(name, run=id), facts.RunStarted(order), facts.Claimed(processes.current()))
    perform(store, desk.home, store.run(id))
    return store.run(id)


def remove(desk: Desk, name: str) -> None:
    """Its history stays in the log, and its saved work in its clone."""
    from factory.config import edit

    unfinished = f"select id from tasks where project = ?1 and {OPEN_TASKS} union select id from goals"
    if id := desk.store.value(f"{unfinished} where project = ?1 and {OPEN_GOALS}", named(desk.config, name)):
        raise Refused(f"{name} has open work, such as {id}; let it finish, or cancel it")
    edit.remove_project(desk.home, name)
