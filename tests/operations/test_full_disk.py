"""The factory's home is a small tmpfs in a mount namespace, and really fills up."""

import subprocess
import sys
from contextlib import suppress

from tests.operations.looking import BUSY_CODER, is_gone, process_of, until_waiting
from tests.support.factory import Shop


def test_a_full_disk_loses_nothing_and_work_goes_on_once_there_is_room(tmp_path, pytestconfig):
    (home := tmp_path / "factory").mkdir()
    namespace = ["bwrap", "--unshare-user", "--dev-bind", "/", "/", "--size", str(16 << 20), "--tmpfs", home]
    story = [sys.executable, "-m", "tests.operations.test_full_disk", tmp_path]
    done = subprocess.run([*namespace, *story], cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def story(shop):
    shop.agents(BUSY_CODER)
    shop.add()
    running = shop.start("--forever")
    supervisor = process_of(shop, until_waiting(shop))
    fill(ballast := shop.home.root / "ballast")
    shop.signal("go")
    shop.until(lambda: is_gone(supervisor))
    refused = shop("task", "add", "More", "--project", "shop", "--spec", "x" * 90_000, expect=1)
    assert "free space" in refused.stderr
    assert (shop.home.workspace("T-0001") / "checkout/draft.txt").read_text() == "uncommitted"
    shop("clean")
    ballast.unlink()
    shop.until(lambda: shop.landed() == ["T-0001"] or running.poll() is not None)
    assert running.poll() is None, (shop.folder / "run.log").read_text()
    assert (shop.repo / "draft.txt").read_text() == "uncommitted"
    shop.until(lambda: shop.status() == "merged")
    assert shop.task()["rounds"] == 1
    shop("audit")


if __name__ == "__main__":
    with Shop(sys.argv[1]) as shop:
        story(shop)
