"""The runs that need neither a model nor a check."""

from factory.domain import facts
from factory.domain.run import Run
from factory.domain.work import About
from factory.host import sandbox
from factory.runs import cleaner, export, landing, notifier
from factory.runs.local import LocalWorld
from factory.store import Store


def do(store: Store, world: LocalWorld, run: Run) -> None:
    match run.role, run.project:
        case "sync" | "land", str(project) if _uses_github(store, world, project):
            from factory.runs.hosted import land, link, sync  # Only these runs pay for ghapi.

            linked = link.Link(store, world, project)
            sync.watch(linked, world, run) if run.role == "sync" else land.settle(linked)
        case "sync", str(project):
            store.append(About(project), facts.BaseSeen(world.repository(project).fetch()))
        case "land", str(project):
            landing.settle(store, world.repository(project), project)
        case "cleaner", _:
            sandbox.sweep()
            cleaner.expire(store, world.home, world.config.limits.keep_days)
            cleaner.clean(store, world, run.order.batch, run.id)
        case "notify", _:
            notifier.deliver(store, world.config)
        case "export", _:
            store.append(run.about, export.export(store, world, world.config.export))
        case _:
            raise ValueError(f"{run.role} is not a chore")


def _uses_github(store: Store, world: LocalWorld, name: str) -> bool:
    """Once it has, a missing token is an error: going on without it would drop the wait for CI."""
    project, settings = store.project(name), world.config.projects.get(name)
    if project.landing and project.landing.via:
        return True
    if not (settings and settings.on_github and (access := world.repository(name).access)):
        return False
    return bool(project.policy.hosted or settings.label or access.token)
