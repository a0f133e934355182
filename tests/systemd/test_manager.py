"""A factory under a real user manager with real cgroups. Only its agents are scripted."""

import json
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from factory.desk.service import environment
from factory.host import processes, systemd
from factory.host.locks import held
from factory.host.wake import wake
from tests.support.factory import FACTORY, Shop
from tests.systemd.machine import in_machine

pytestmark = pytest.mark.systemd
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


def open_shop(folder, agents=""):
    shop = PatientShop(folder / "my 100%h $HOME [shop]")
    shop.agents(agents)
    return shop


def coder_at_work(shop, number):
    def run():
        runs = shop.runs("coder")
        return len(runs) == number and shop.running("coder")

    id = shop.until(run)[0]["id"]
    shop.until(lambda: (shop.home.workspace("T-0001") / "checkout/draft").exists())
    with shop.store() as store:
        return store.run(id)


def outcomes(shop):
    return [run["outcome"] for run in sorted(shop.runs("coder"), key=lambda run: run["id"])]


@in_machine
def test_a_task_merges_once_through_a_restart_and_a_crash_of_the_manager(folder, manager):
    shop = open_shop(folder, CODER_WAITS)
    shop.env["GH_TOKEN"] = SECRET
    manager.ctl("set-environment", "ANTHROPIC_API_KEY=the-desktops")
    shop("up", "--no-web")
    shop.add()
    first = coder_at_work(shop, 1)
    unit, tick = systemd.unit(shop.home, f"{first.id}.service"), systemd.unit(shop.home, "tick.service")

    shop.until(lambda: systemd.show(tick, "ActiveState") == "inactive")
    assert processes.is_alive(first.process), "a run outlives the tick that started it"
    assert Path("/sys/fs/cgroup" + systemd.show(unit, "ControlGroup"), "memory.max").read_text() == f"{4096 << 20}\n"
    assert systemd.show(unit, "RuntimeMaxUSec") == "2h 1min"
    variables = Path(f"/proc/{first.process.pid}/environ").read_text().split("\0")
    assert {f"GH_TOKEN={SECRET}", "ANTHROPIC_API_KEY="} <= set(variables)
    assert "dummy" not in manager.ctl("show", unit, tick) + manager.ctl("cat", unit, tick)

    manager.stop()
    assert outcomes(shop) == ["stopped"], "the supervisor had the time to record its end"
    manager.start()
    coder_at_work(shop, 2)
    manager.crash()
    manager.start()
    coder_at_work(shop, 3)
    manager.ctl("stop", systemd.unit(shop.home, "tick.timer"))
    shop.signal("go")
    shop.until(lambda: shop.status() == "merged")
    assert outcomes(shop) == ["stopped", "lost", "done"]
    assert shop.landed() == ["T-0001"]
    assert (shop.repo / "draft").read_text() == first.id

    shop("down")
    shop.until(lambda: not systemd.live_units("factory-*"))
    assert not shop.home.is_up
    assert not list(folder.glob(".config/systemd/**/factory-*"))


@in_machine
def test_no_wake_up_is_lost_and_a_deadline_needs_no_timer(folder, manager):
    shop = open_shop(folder, "def coder(): raise SystemExit(1)")
    shop("up", "--no-web")
    tick, path, timer = (systemd.unit(shop.home, f"tick.{kind}") for kind in ("service", "path", "timer"))
    bell = shop.home.root / "wake"
    manager.ctl("stop", timer)

    def is_quiet():
        return not bell.exists() and systemd.show(tick, "ActiveState") == "inactive"

    shop.until(is_quiet)
    with held(shop.home.lock("tick"), wait=True):
        wake(shop.home)
        shop.until(lambda: not bell.exists())
        for _ in range(500):
            wake(shop.home)
        assert bell.exists()
    shop.until(is_quiet)  # Only a further tick takes the wake-up.
    assert systemd.show(path, "ActiveState") == "active"

    systemd.set_alarm(shop.home, time.time() + 50)
    systemd.set_alarm(shop.home, time.time() + 55)
    (alarm,) = systemd.live_units(systemd.unit(shop.home, "alarm-*.timer"))
    manager.ctl("stop", alarm)
    last = systemd.show(tick, "InactiveExitTimestampMonotonic")
    systemd.set_alarm(shop.home, time.time() + 1)
    shop.until(lambda: systemd.show(tick, "InactiveExitTimestampMonotonic") != last)

    shop.add()
    shop.until(lambda: len(outcomes(shop)) >= 4)
    assert outcomes(shop)[:3] == ["fault"] * 3, "nothing but an alarm ends a back-off"


@in_machine
def test_up_adopts_a_detached_run_drains_for_an_upgrade_and_down_now_stops(folder, manager):
    shop = open_shop(folder, CODER_WAITS)
    shop.add()
    shop.until(lambda: shop("tick") and shop.runs("coder"))
    detached = coder_at_work(shop, 1)
    shop.env["GH_TOKEN"] = SECRET
    assert "enable-linger lab" in shop("up", "--no-web").stdout
    shop("tick")
    assert outcomes(shop) == [None], "a run of the other launcher is not taken for dead"
    processes.kill_tree(detached.process)
    wake(shop.home)
    coder_at_work(shop, 2)

    del shop.env["GH_TOKEN"]
    shop("up", "--no-web")
    assert environment.saved(shop.home)["GH_TOKEN"] == SECRET
    assert outcomes(shop) == ["lost", None], "a repeat leaves runs alone"
    shop("down", "--now")
    assert outcomes(shop) == ["lost", "stopped"]

    shop("up", "--no-web")
    coder_at_work(shop, 3)
    (shop.home.root / "installed.json").write_text('{"build": "0.0.1-old"}')
    backup = shop.home.root / "before-upgrade.tar.gz"
    upgrade = subprocess.Popen([*FACTORY, "up", "--no-web"], env=shop.env, stdout=subprocess.PIPE, text=True)
    assert "Upgrading from 0.0.1-old" in upgrade.stdout.readline()
    assert "Waiting for 1 run" in upgrade.stdout.readline()
    assert not backup.exists()
    shop.signal("go")
    assert upgrade.wait() == 0
    assert outcomes(shop) == ["lost", "stopped", "done"]
    assert backup.exists()
    assert shop.home.is_up


@in_machine
def test_the_web_ui_is_served_and_the_doctor_sees_a_stopped_unit(folder, manager):
    shop = open_shop(folder)
    assert "dummy" not in shop("up", "--port", 8123, "--token", input="a-dummy-token\n").stdout
    assert environment.saved(shop.home)["CLAUDE_CODE_OAUTH_TOKEN"] == "a-dummy-token"

    def answers():
        try:
            return urllib.request.urlopen("http://127.0.0.1:8123/").status
        except urllib.error.HTTPError as refusal:
            return refusal.code
        except OSError:
            return None

    assert shop.until(answers) in (401, 403)
    assert "http://127.0.0.1:8123/?token=" in shop("status").stdout
    manager.ctl("stop", path := systemd.unit(shop.home, "tick.path"))
    found = {each["name"]: each for each in json.loads(shop("doctor", "--json", expect=1).stdout)}
    assert [found[name]["state"] for name in ("units", "lingering", "run limits")] == ["failed", "warning", "ok"]
    assert path in found["units"]["detail"]
    shop("up", "--no-web")
    assert systemd.live_units(path)
    assert not answers()
