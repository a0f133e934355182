"""Where a project's base branch lives, and how it is moved."""

from pathlib import Path

from factory.domain.config import ProjectConfig
from factory.forges.base import Forge
from factory.forges.github.access import Access, SignedInClone
from factory.forges.local import LocalForge
from factory.forges.remote import RemoteForge
from factory.git.clone import Clone


def open_forge(project: ProjectConfig, clone: Clone) -> Forge:
    if Path(project.repo).is_absolute():
        return LocalForge(Path(project.repo), project.base, clone)
    if project.on_github and not isinstance(clone, SignedInClone):
        clone = SignedInClone(clone.path, Access(project))
    return RemoteForge(project.repo, project.base, clone)
