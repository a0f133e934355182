"""A factory under a real user manager with real cgroups. Only its agents are scripted.

A process is slow to start in the test machine, so there is one boot and one task, whose coder waits through it all.
"""

import json
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from factory.domain import facts
from factory.domain.run import Order
from factory.domain.work import About
from factory.host import processes, systemd
from factory.host.locks import held
from factory.host.wake import wake
from tests.support.factory import FACTORY, Shop
from tests.systemd.machine import in_machine

pytestmark = pytest.mark.systemd
PORT = 8123
SECRET = 'a "dummy" \\ $key #1'
CODER_WAITS = """
    def coder():
        if not Path("draft").exists():
            write({"draft": packet["run"]})
        print("waiting", flush=True)
        while not Path(sys.argv[1]).with_name("signals").joinpath("go").exists():
            time.sleep(0.5)
        return commit({})
"""


class PatientShop(Shop):
    """The machine has one slow core, which eager polling would take from the factory."""

    def __call__(self, *args, **options):
        print("factory", *args)
        return super().__call__(*args, timeout=300, **options)

    def until(self, condition, timeout=300):
        return super().until(lambda: condition() or time.sleep(0.5), timeout)


@in_machine
def test_a_task_merges_once_through_a_restart_a_crash_and_an_upgrade(folder, manager):
    shop = PatientShop(folder / "my 100%h $HOME [shop]")
    shop.agents(CODER_WAITS)
    for chapter in (
        up_adopts_a_detached_run_and_serves_the_web_ui,
        the_doctor_sees_a_stopped_unit_and_a_repeat_of_up_mends_it,
        no_wake_up_is_lost,
        a_deadline_needs_no_timer,
        a_run_is_a_bounded_unit_that_outlives_its_tick,
        the_coder_goes_on_after_a_restart_and_a_crash_of_the_manager,
        down_now_stops_the_run,
        an_upgrade_drains_and_backs_up,
        the_task_merges_once_with_the_timer_off_and_down_leaves_nothing,
    ):
        print(f"{time.monotonic():4.0f} s: {chapter.__name__}")
        chapter(shop, manager)


def up_adopts_a_detached_run_and_serves_the_web_ui(shop, manager):
    shop.add()
    shop.until(lambda: shop("tick") and shop.runs("coder"))
    coder_at_work(shop, 1)
    manager.ctl("set-environment", "ANTHROPIC_API_KEY=the-desktops")
    said = shop("up", "--port", PORT, "--token", input="a-dummy-token\n", env=shop.env | {"GH_TOKEN": SECRET}).stdout
    assert "enable-linger lab" in said
    assert "dummy" not in said
    assert shop.until(web_status) in (401, 403)
    assert f"http://127.0.0.1:{PORT}/?token=" in shop("status").stdout
    shop.until(lambda: last_tick(shop) != "0")
    assert outcomes(shop) == [None], "a run of the other launcher is not taken for dead"


def the_doctor_sees_a_stopped_unit_and_a_repeat_of_up_mends_it(shop, manager):
    manager.ctl("stop", path := unit(shop, "tick.path"))
    found = {each["name"]: each for each in json.loads(shop("doctor", "--json", expect=1).stdout)}
    assert [found[name]["state"] for name in ("units", "lingering", "run limits")] == ["failed", "warning", "ok"]
    assert path in found["units"]["detail"]
    shop("up", "--no-web")
    assert systemd.live_units(path)
    assert not web_status()
    assert outcomes(shop) == [None], "a repeat leaves runs alone"


def no_wake_up_is_lost(shop, manager):
    manager.ctl("stop", unit(shop, "tick.timer"))
    bell = shop.home.root / "wake"
    shop.until(lambda: is_quiet(shop))
    with held(shop.home.lock("tick"), wait=True):
        wake(shop.home)
        shop.until(lambda: not bell.exists())
        for _ in range(500):
            wake(shop.home)
        assert bell.exists()
    shop.until(lambda: is_quiet(shop))  # Only a further tick takes the wake-up.
    assert systemd.show(unit(shop, "tick.path"), "ActiveState") == "active"


def a_deadline_needs_no_timer(shop, manager):
    systemd.set_alarm(shop.home, (soon := time.time() + 55))
    systemd.set_alarm(shop.home, soon + 1)
    (alarm,) = systemd.live_units(unit(shop, "alarm-*.timer"))
    manager.ctl("stop", alarm)

    processes.kill_tree(coder_at_work(shop, 1).process)
    limit = facts.RunEnded("judge", "limit", "a usage limit", "scripted", retry_at=(reset := time.time() + 10))
    with shop.store() as store:
        store.append(About(run=store.next_id("run")), facts.RunStarted(Order("judge")), limit)
    wake(shop.home)
    assert coder_at_work(shop, 2).started >= round(reset, 3), "nothing but an alarm ends the pause"


def a_run_is_a_bounded_unit_that_outlives_its_tick(shop, manager):
    run = coder_at_work(shop, 2)
    name, tick = unit(shop, f"{run.id}.service"), unit(shop, "tick.service")
    shop.until(lambda: is_quiet(shop))
    assert processes.is_alive(run.process)
    assert Path("/sys/fs/cgroup" + systemd.show(name, "ControlGroup"), "memory.max").read_text() == f"{4096 << 20}\n"
    assert systemd.show(name, "RuntimeMaxUSec") == "2h 1min"
    variables = set(Path(f"/proc/{run.process.pid}/environ").read_text().split("\0"))
    assert {f"GH_TOKEN={SECRET}", "CLAUDE_CODE_OAUTH_TOKEN=a-dummy-token", "ANTHROPIC_API_KEY="} <= variables
    assert "dummy" not in manager.ctl("show", name, tick) + manager.ctl("cat", name, tick)


def the_coder_goes_on_after_a_restart_and_a_crash_of_the_manager(shop, manager):
    manager.stop()
    assert outcomes(shop) == ["lost", "stopped"], "the supervisor had the time to record its end"
    manager.start()
    coder_at_work(shop, 3)
    manager.crash()
    manager.start()
    coder_at_work(shop, 4)


def down_now_stops_the_run(shop, manager):
    shop("down", "--now")
    assert outcomes(shop) == ["lost", "stopped", "lost", "stopped"]


def an_upgrade_drains_and_backs_up(shop, manager):
    shop("up", "--no-web")
    coder_at_work(shop, 5)
    (shop.home.root / "installed.json").write_text('{"build": "0.0.1-old"}')
    backup = shop.home.root / "before-upgrade.tar.gz"
    upgrade = subprocess.Popen([*FACTORY, "up", "--no-web"], env=shop.env, stdout=subprocess.PIPE, text=True)
    assert "Upgrading from 0.0.1-old" in upgrade.stdout.readline()
    assert "Waiting for 1 run" in upgrade.stdout.readline()
    assert not backup.exists()
    shop.signal("go")
    assert upgrade.wait() == 0
    assert outcomes(shop)[4:] == ["done"]
    assert backup.exists()


def the_task_merges_once_with_the_timer_off_and_down_leaves_nothing(shop, manager):
    manager.ctl("stop", unit(shop, "tick.timer"))
    shop.until(lambda: shop.status() == "merged")
    assert shop.landed() == ["T-0001"]
    assert (shop.repo / "draft").read_text() == min(run["id"] for run in shop.runs("coder"))
    shop("down")
    shop.until(lambda: not systemd.live_units("factory-*"))
    assert not shop.home.is_up
    assert not list(Path.home().glob(".config/systemd/**/factory-*"))
    shop("audit")


def coder_at_work(shop, number):
    id = shop.until(lambda: len(shop.runs("coder")) == number and shop.running("coder"))[0]["id"]
    shop.until((shop.home.workspace("T-0001") / "checkout/draft").exists)
    with shop.store() as store:
        return store.run(id)


def outcomes(shop):
    return [run["outcome"] for run in sorted(shop.runs("coder"), key=lambda run: run["id"])]


def unit(shop, part):
    return systemd.unit(shop.home, part)


def is_quiet(shop):
    return not (shop.home.root / "wake").exists() and not systemd.live_units(unit(shop, "tick.service"))


def last_tick(shop):
    return systemd.show(unit(shop, "tick.service"), "InactiveEnterTimestampMonotonic")


def web_status():
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{PORT}/").status
    except urllib.error.HTTPError as refusal:
        return refusal.code
    except OSError:
        return None
