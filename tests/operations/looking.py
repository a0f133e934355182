"""What the operations tests look for."""

from contextlib import suppress

import psutil

from tests.support import repos

BUSY_CODER = """
def coder():
    if not Path("draft.txt").exists():
        commit({"committed.txt": "committed"})
        write({"draft.txt": "uncommitted"})
        wait_for("go")
    return commit({"last.txt": "last"})
"""


def until_waiting(shop, role="coder"):
    """The run of that role, once its script has reached `wait_for`."""

    def waiting():
        transcripts = ((run, shop.home.run(run["id"]) / "transcript.jsonl") for run in shop.running(role))
        return next((run for run, path in transcripts if path.exists() and "waiting for" in path.read_text()), None)

    return shop.until(waiting)


def saved_files(shop, task="T-0001"):
    clone = shop.home.clone("shop")
    refs = repos.git(clone, "for-each-ref", "--format=%(refname)", f"refs/factory/saved/{task}").split()
    return {name for ref in refs for name in repos.git(clone, "ls-tree", "-r", "--name-only", ref).split()}


def process_of(shop, run):
    with shop.store() as store:
        return psutil.Process(store.run(run["id"]).process.pid)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True
