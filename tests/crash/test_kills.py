"""SIGKILL before and after each side effect of a task's life, with real processes, git and sandboxes."""

import signal
import zlib
from pathlib import Path

import pytest

from factory.host.wake import wake
from tests.support import repos
from tests.support.factory import Shop

INJECTOR = Path(__file__).with_name("injector")
SHARES = 8
CODER = """
def coder():
    return commit({f"{packet['run']}.work": "precious\\n"})
"""


class Life:
    """One task from filing to the removal of its workspace, with `factory run` started again whenever it is killed."""

    def __init__(self, folder, wanted=(), remote=False):
        self.notes = folder / "kills"
        self.notes.mkdir(parents=True)
        for name in ("passed", "died", "written"):
            (self.notes / name).touch()
        (self.notes / "wanted").write_text("\n".join(wanted))
        with Shop(folder) as shop:
            if remote:
                repos.git(shop.repo, "config", "receive.denyCurrentBranch", "updateInstead")
                shop.project(repo=shop.repo.as_uri())
            shop.agents(CODER)
            shop.add("Add a file", "--proof", "ls *.work")
            self._live(shop)
            self._verify(shop)

    def read(self, name):
        return (self.notes / name).read_text().splitlines()

    def _live(self, shop):
        ordinary = shop.env
        shop.env = ordinary | {"PYTHONPATH": str(INJECTOR), "KILLS": str(self.notes)}
        while (status := self._wait(shop, shop.start())) == -signal.SIGKILL:
            pass
        shop.env = ordinary
        assert status == 0, f"{self.read('died')}\n{(shop.folder / 'run.log').read_text()}"

    def _wait(self, shop, process):
        deaths = [0]

        def over():
            if (count := len(self.read("died"))) != deaths[0]:
                deaths[0] = count
                wake(shop.home)  # Only to save time: the next poll would find the death too.
            return process.poll() is not None

        shop.until(over, timeout=300)
        return process.returncode

    def _verify(self, shop):
        story = "\n".join(self.read("died"))
        assert (shop.landed(), shop.status(), len(shop.facts("merged"))) == (["T-0001"], "merged", 1), story
        assert repos.git(shop.repo, "status", "--porcelain") == "", story
        assert not list(shop.repo.glob(".git/**/*.lock")), story
        assert not shop.home.workspaces, story
        assert [fact.verdict.role for fact in shop.facts("verdict_given")].count("judge") == 1, story
        clone = shop.home.clone("shop")
        kept = set(repos.git(clone, "log", "--all", "--format=", "--name-only").split())
        assert set(" ".join(self.read("written")).split()) <= kept, story
        for fact in shop.facts("committed"):
            repos.git(shop.repo, "merge-base", "--is-ancestor", fact.change.commit, "main")
        repos.git(clone, "fsck", "--connectivity-only")
        shop("audit")


def points_of(life):
    return sorted(set(life.read("passed")))


@pytest.fixture(scope="module")
def points(tmp_path_factory):
    """Those of an undisturbed life, so that a new side effect is covered as soon as it is written."""
    return points_of(Life(tmp_path_factory.mktemp("undisturbed")))


@pytest.fixture(scope="module")
def remote_points(tmp_path_factory):
    found = points_of(Life(tmp_path_factory.mktemp("undisturbed"), remote=True))
    return [point for point in found if any(word in point for word in ("sync", " land:", " land,"))]


def die_at_each(wanted, folder, remote=False):
    """A life takes a few deaths, and one may make another's point unreachable, so it takes several to use them all."""
    assert wanted
    left, idle_lives = list(wanted), 0
    for n in range(len(wanted) + 3):
        died = Life(folder / str(n), left, remote).read("died")
        left, idle_lives = [point for point in left if point not in died], idle_lives + (not died)
        if not left or idle_lives == 3:
            break
    assert left == []


def share_of(points, share, shares):
    return [point for point in points if zlib.crc32(point.encode()) % shares == share]


def test_killed_on_each_side_of_moving_the_base_a_task_merges_once(points, tmp_path):
    effects = ("tick: log landing_decided", "tick: git merge,")
    wanted = [point for point in points if any(effect in point for effect in effects)]
    assert len(wanted) == 4
    die_at_each(wanted, tmp_path)


@pytest.mark.slow
def test_a_coder_that_is_killed_before_its_commit_is_recorded_loses_nothing(points, tmp_path):
    life = Life(tmp_path, [point for point in points if point.startswith("before coder: log run_ended")])
    assert len(life.read("died")) == 1
    assert life.read("written")[0].endswith(".work")


@pytest.mark.slow
@pytest.mark.parametrize("share", range(SHARES))
def test_killed_at_any_side_effect_a_task_merges_once_and_loses_nothing(share, points, tmp_path):
    die_at_each(share_of(points, share, SHARES), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("share", range(3))
def test_killed_at_any_step_of_a_fetch_or_a_push_a_task_merges_once(share, remote_points, tmp_path):
    die_at_each(share_of(remote_points, share, 3), tmp_path, remote=True)
