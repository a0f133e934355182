"""Short cuts to the merge queue, for tests and the benchmark: the owner's own branches, with the owner's verdicts."""

from contextlib import closing, contextmanager

from factory.desk import Desk, by_hand
from factory.domain import owner
from factory.domain.task import Brief
from tests.support import repos


@contextmanager
def desk_of(shop):
    desk = Desk(shop.home)
    with closing(desk.store):
        yield desk


def branch(shop, name, *commits):
    """A branch off main, with a commit for each `{path: text}`."""
    repos.git(shop.repo, "switch", "-qc", name, "main")
    for files in commits:
        repos.commit(shop.repo, files, f"Work on {name}")
    repos.git(shop.repo, "switch", "-q", "main")
    return name


def submitted(shop, *commits, **brief):
    with desk_of(shop) as desk:
        name = branch(shop, f"work-{desk.store.next_id('task')}", *commits)
        return by_hand.submit(desk, "shop", name, Brief("", **brief))


def vouch(shop, id, roles=("reviewer", "qa", "judge")):
    with desk_of(shop) as desk:
        for role in roles:
            desk.decide(desk.store.task(id), lambda task, role=role: owner.verdict(task, role, True, "Fine.", None))
    return id


def approved(shop, *commits, **brief):
    """A task that needs no agent: only its check stands between it and the queue."""
    return vouch(shop, submitted(shop, *commits, **brief))


def line_up(shop, *changes):
    """These changes, checked and waiting in a frozen queue, in this order."""
    shop("freeze")
    ids = [approved(shop, files) for files in changes]
    shop("run", expect=4, timeout=600)
    for id in ids:  # Their checks end in any order, and the queue goes by the last approval.
        vouch(shop, id, ("judge",))
    assert {shop.status(id) for id in ids} == {"landing"}
    return ids


def orders(shop):
    return [started.order for started in shop.facts("run_started")]


def batches(shop):
    return [order.batch for order in orders(shop) if order.role == "check" and order.batch]


def roles(shop):
    """Of the agents that have run."""
    return sorted(run["role"] for run in shop.runs() if run["role"] not in ("check", "proof"))


def prompt(shop, role, number=-1):
    return shop.packet(shop.runs(role)[number])["prompt"]


def unmet(shop, id="T-0001"):
    return [condition["name"] for condition in shop.json("why", id)["conditions"] if not condition["met"]]
