"""Pull requests that wait for a person while the factory watches. The benchmark measures the same."""

from typing import NamedTuple

from factory.domain import facts


class Idling(NamedTuple):
    requests_an_hour: float
    unmodified: float
    events: int
    slowest_notice: float


def idle(rig, pulls, seconds):
    rig.configure(max_agents=pulls)
    rig.project(label="factory")
    rig.github.ci = lambda commit: {"test": "success"}
    rig.github.protect(["factory/gate", "test"], approvals=1)
    tasks = [rig.add(f"Task {n}") for n in range(pulls)]
    rig.until()
    rig.watch(100)
    assert {rig.status(task) for task in tasks} == {"held"}

    asked, logged, start = len(rig.server.exchanges), rig.store.head().seq, rig.now
    rig.watch(seconds)
    exchanges, events = rig.server.exchanges[asked:], rig.store.head().seq - logged
    rate = len(exchanges) * 3600 / (rig.now - start)
    return Idling(rate, sum(each.status == 304 for each in exchanges) / len(exchanges), events, _notice(rig, tasks[0]))


def _notice(rig, task):
    """At the worst moment: just after a poll."""
    written = []

    def comment():
        if not written:
            rig.github.comment(rig.pull(task)["number"], "One more thing")
            written.append(rig.now)

    rig.watch(100, comment)
    (heard,) = (row.event for row in rig.store.rows("task = ?", task) if isinstance(row.event.fact, facts.Commented))
    return heard.at - written[0]
