"""Finding, registering and trying out projects."""

import os
import re
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from factory.config.meaning import is_url
from factory.config.spelling import dotted, nearest, require_name
from factory.desk.desk import Desk
from factory.domain import facts
from factory.domain.checks import Recipe
from factory.domain.config import Config, ProjectConfig
from factory.domain.errors import BadInput, Refused
from factory.domain.run import Order, Run
from factory.domain.task import Task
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
    return _of_repo(config, str(top))


def _of_repo(config: Config, repo: str) -> str | None:
    """A path is compared with its links followed, and a URL as it is spelled. Worktrees are one repository."""
    names = {Path(each.repo).resolve(): name for name, each in reversed(config.projects.items())}
    wanted = Path(repo).resolve()
    if wanted in names or is_url(repo):
        return names.get(wanted)
    return next((names[folder] for folder in _worktrees(wanted) if folder in names), None)


def _worktrees(repo: Path) -> list[Path]:
    """The folders of all that share its branches, a bare repository's own included."""
    from factory.git.process import Git, decode, in_folder, owner_environment

    listing = Git(in_folder(repo), owner_environment()).run("worktree", "list", "--porcelain", "-z", ok=(0, 128))[1]
    fields = (field.partition(" ") for field in decode(listing).split("\0"))
    return [Path(value).resolve() for key, _, value in fields if key == "worktree"]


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
        repo = str(find_repository(Path(os.path.expanduser(repo)).absolute()))  # noqa: PTH111 (Path raises on ~nobody)
    if name is None and base is None and (known := _of_repo(desk.config, repo)):
        raise BadInput(f"{repo} is already the project {known}; for another of its branches, give --base")
    name = _free_name(desk, repo, name)
    desk.home.create()
    clone = Clone(desk.home.clone(name))
    branch, commit = open_forge(ProjectConfig(repo, base), clone).fetch()
    proposal = propose(clone.files(commit), lambda path: clone.read(commit, path))
    return Draft(name, ProjectConfig(repo, base, proposal.check, proposal.setup), branch)


def _free_name(desk: Desk, repo: str, wanted: str | None) -> str:
    """A name that the log remembers is taken too, unless it is asked for: its clone holds another repository's work."""
    if wanted is not None:
        require_name(wanted, "project")
        if wanted in desk.config.projects:
            raise BadInput(f"there is already a project {wanted}; choose another --name")
        return wanted
    folder = re.split(r"[/:]", repo.rstrip("/"))[-1].removesuffix(".git")
    stem = re.sub(r"\W+", "-", folder, flags=re.ASCII).strip("-")[:50] or "project"
    taken = {*desk.config.projects, *(row["id"] for row in desk.store.query("select id from projects"))}
    candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in candidates if name not in taken)


def register(desk: Desk, name: str, settings: ProjectConfig) -> None:
    from factory.config import edit

    edit.add_project(desk.home, name, settings.repo, base=settings.base, setup=settings.setup, check=settings.check)
    desk.adopt_config()


def set_commands(desk: Desk, name: str, setup: str | None, check: str | None) -> None:
    """One that is not given stays. The check goes last, since a tick may start it at once."""
    from factory.config import edit

    for key, command in (("setup", setup), ("check", check)):
        if command:
            edit.set_value(desk.home, dotted(("projects", name, key)), command)
    desk.adopt_config()


def adopt_proposal(desk: Desk, task: Task) -> Recipe | None:
    """A project that has no check takes the one that the coder of an approved task proposes."""
    if desk.store.project(task.project).policy.check or not task.is_approved:
        return None
    if not task.proposal:
        raise Refused(f"{task.project} has no check; `factory config set projects.{task.project}.check COMMAND`")
    set_commands(desk, task.project, task.proposal.setup, task.proposal.check)
    return task.proposal


def try_out(desk: Desk, name: str) -> Run:
    """Run the set-up and the check on the base, and wait for them."""
    base = desk.world.repository(name).fetch()
    recipe, sandboxed = desk.store.project(name).policy.recipe(), desk.config.sandbox == "on"
    order = Order("check", base.commit, base.commit, base.tree, recipe=recipe, sandboxed=sandboxed)
    desk.announce(facts.BaseSeen(base), project=name)
    return desk.perform(order, name)


def remove(desk: Desk, name: str) -> None:
    """Its history stays in the log, and its saved work in its clone."""
    from factory.config import edit

    unfinished = f"select id from tasks where project = ?1 and {OPEN_TASKS} union select id from goals"
    if id := desk.store.value(f"{unfinished} where project = ?1 and {OPEN_GOALS}", named(desk.config, name)):
        raise Refused(f"{name} has open work, such as {id}; let it finish, or cancel it")
    edit.remove_project(desk.home, name)
