"""Runs whose process never started, or has died without a word."""

from factory.domain import facts
from factory.domain.errors import FactoryError
from factory.domain.progress import Progress
from factory.domain.run import Run
from factory.runs import recorder
from factory.runs.jobs import Report
from factory.runs.world import World
from factory.store import Store


def reap(store: Store, world: World) -> None:
    for run in store.active_runs():
        if not run.launched:
            launch(store, world, run)
        elif not world.launcher.is_alive(run) and store.run(run.id) == run:
            world.launcher.kill(run)
            last = world.progress(run.id) or Progress(0)
            detail = f"its process died; see runs/{run.id}/stderr.log in the factory's home"
            recorder.record(store, run.id, Report("lost", detail, usage=last.usage, session=last.session))


def launch(store: Store, world: World, run: Run) -> None:
    """The run is in the log before its process exists, so a crash in between is mended by launching it again."""
    try:
        store.append(run.about, facts.Launched(world.launcher.start(run)))
    except FactoryError as error:
        recorder.record(store, run.id, Report("fault", str(error)))
