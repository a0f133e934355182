"""The factory's home is a small tmpfs in a mount namespace, and really fills up."""

import subprocess
import sys

import pytest

from factory.domain.facts import RunEnded, RunStarted
from factory.domain.run import Order
from factory.domain.work import About
from tests.operations.looking import BUSY_CODER, is_gone, process_of, until_waiting
from tests.robustness.trials import fill
from tests.support.factory import Shop


@pytest.mark.parametrize("story", ["nothing_is_lost_and_work_goes_on_once_there_is_room", "clean_makes_room"])
def test_on_a_full_disk(story, tmp_path, pytestconfig):
    (home := tmp_path / "factory").mkdir()
    namespace = ["bwrap", "--unshare-user", "--dev-bind", "/", "/", "--size", str(16 << 20), "--tmpfs", home]
    inside = [sys.executable, "-m", "tests.operations.test_full_disk", story, tmp_path]
    done = subprocess.run([*namespace, *inside], cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def nothing_is_lost_and_work_goes_on_once_there_is_room(shop):
    shop.agents(BUSY_CODER)
    shop.add()
    running = shop.start("--forever")
    supervisor = process_of(shop, until_waiting(shop))
    fill(ballast := shop.home.root / "ballast")
    shop.signal("go")
    shop.until(lambda: is_gone(supervisor))

    def refusal():
        """A run that ends frees a little, and the database has some slack of its own."""
        fill(ballast)
        return shop("freeze", "x" * 90_000, expect=None).stderr

    assert "free space" in shop.until(refusal)
    assert (shop.home.workspace("T-0001") / "checkout/draft.txt").read_text() == "uncommitted"
    ballast.unlink()
    shop("unfreeze")
    shop.until(lambda: shop.landed() == ["T-0001"] or running.poll() is not None)
    assert running.poll() is None, (shop.folder / "run.log").read_text()
    assert (shop.repo / "draft.txt").read_text() == "uncommitted"
    shop.until(lambda: shop.status() == "merged")
    assert shop.task()["rounds"] == 1
    shop("audit")


def clean_makes_room(shop):
    shop("pause")
    (old := shop.home.run("R-00001")).mkdir(parents=True)
    with shop.store() as store:
        store.append(About(run=old.name), RunStarted(Order("sync")), RunEnded("sync", "done"))
    fill(old / "stderr.log")
    assert "free space" in shop("resume", expect=1).stderr
    shop("clean", "--keep-days", "0")
    shop("resume")


if __name__ == "__main__":
    with Shop(sys.argv[2]) as shop:
        globals()[sys.argv[1]](shop)
