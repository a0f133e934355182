"""What the tests of the cluster ask of a shop."""

from tests.support import repos

BUSY_CODER = """
    def coder():
        commit({task["id"] + ".txt": packet["run"]})
        wait_for("go")
        return done()
"""


def transcript(shop, run):
    path = shop.home.run(run["id"]) / "transcript.jsonl"
    return path.read_text() if path.exists() else ""


def waiting(shop, count=1):
    """The open coder runs, once that many have said that they wait for a signal."""

    def found():
        runs = [run for run in shop.runs("coder") if not run["ended"] and "waiting for" in transcript(shop, run)]
        return runs if len(runs) >= count else None

    return shop.until(found, timeout=120)


def saved(shop, pattern):
    """The files in the commits that are saved under these refs."""
    clone = shop.home.clone("shop")
    commits = repos.git(clone, "for-each-ref", "--format=%(objectname)", f"refs/factory/saved/{pattern}").split()
    return {name for commit in commits for name in repos.git(clone, "ls-tree", "-r", "--name-only", commit).split()}


def each_merged_once(shop, ids):
    assert sorted(shop.landed()) == ids
    assert len(shop.facts("merged")) == len(ids)
    assert not shop.facts("round_wasted")
    assert [each.by for each in shop.facts("committed")] == ["coder"] * len(ids)
    shop("audit")
