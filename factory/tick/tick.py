"""One tick. It never waits for anything slow, and it may be killed between any two lines."""

from factory.domain.facts import Delivered
from factory.domain.plan import plan
from factory.domain.plan.steps import Plan
from factory.domain.work import About
from factory.runs.world import World
from factory.store import Store
from factory.store.log import Head
from factory.store.policies import adopt_policies
from factory.tick import waits
from factory.tick.apply import apply
from factory.tick.look import look
from factory.tick.reap import reap

MAX_PASSES = 200


def tick(store: Store, world: World) -> Plan:
    """Goes round until the log is still, and returns that last plan. The caller holds the tick's lock."""
    fetched: dict[str, Head] = {}
    for _ in range(MAX_PASSES):
        reap(store, world)
        adopt_policies(store, world)
        if not world.config.notify and (unheard := store.undelivered()):  # Turning `notify` on replays no history.
            store.append(About(), Delivered(unheard[-1].seq))
        snapshot, seen = look(store, world, fetched)
        planned = plan(snapshot, store.clock())
        for action in planned.actions:
            apply(action, store, world)
        if store.head() == seen:
            waits.save(store, planned.waits)
        if store.head() == seen:  # Asked again, since saving a wait may log a notice.
            break
    return planned
