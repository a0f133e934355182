import os
import pty
import re
import select
import shutil
import signal
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from factory.demo import sample
from factory.demo.cues import play
from factory.demo.model import ScriptedModel, result
from factory.host import processes, wake
from factory.runtimes.claude.program import bundled
from tests.support import repos
from tests.support.claude import AGREEABLE
from tests.support.factory import FACTORY


@pytest.fixture
def newcomer(shop):
    """A repository with tests, and no factory at all."""
    shutil.rmtree(shop.home.root)
    repos.commit(shop.repo, sample.FILES)
    (programs := shop.folder / "bin").mkdir()
    (programs / "claude").symlink_to(bundled())  # Ahead of any other that is installed.
    shop.env["PATH"] = f"{programs}:{shop.env['PATH']}"
    return shop


def test_the_first_run_registers_the_repository_and_lands_the_request(newcomer):
    with ScriptedModel(play(AGREEABLE)) as model:
        newcomer.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "a-dummy-key"}
        done = newcomer("run", "add a --json flag", cwd=newcomer.repo, timeout=600)
    assert "unittest" in done.stderr and "merged as" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert newcomer.landed() == ["T-0001"]
    assert newcomer.home.root.stat().st_mode & 0o777 == 0o700
    assert repos.git(newcomer.repo, "status", "--porcelain", "--ignored") == ""


def test_on_a_terminal_the_first_run_asks_about_the_check_and_shows_a_board(newcomer):
    with ScriptedModel(play({"boss": lambda cue: [result(question="Which format?")]})) as model:
        env = newcomer.env | {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "a-dummy-key", "TERM": "xterm"}
        code, screen = on_terminal(["run", "add a flag"], b"\ntest -e README.md\n", cwd=newcomer.repo, env=env)
    assert code == 4, screen
    assert re.search(r"check \[.*unittest", screen) and "Ctrl-C" in screen and "Which format?" in screen
    assert tomllib.loads(newcomer.home.config.read_text())["projects"]["shop"]["check"] == "test -e README.md"


def on_terminal(args, typed, **options):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*FACTORY, *args], stdin=theirs, stdout=theirs, stderr=theirs, **options) as process:
        os.close(theirs)
        os.write(ours, typed)
        screen = b""
        with suppress(OSError):  # A terminal ends with an error, not an empty read.
            while select.select([ours], [], [], 120)[0]:
                screen += os.read(ours, 1 << 16)
            process.kill()
    os.close(ours)
    return process.returncode, screen.decode()


def test_without_a_login_the_first_run_says_how_to_get_one_and_files_nothing(newcomer):
    done = newcomer("run", "add a flag", cwd=newcomer.repo, expect=None)
    assert done.returncode and "claude auth login" in done.stderr
    assert newcomer.json("goal", "list") == []


def test_ctrl_c_stops_the_agents_and_the_next_run_goes_on_from_their_work(shop):
    shop.agents("""
        def coder():
            if not Path("half.txt").exists():
                write({"half.txt": "before Ctrl-C"})
                wait_for("never")
            return commit({})
    """)
    shop.add()
    driver = shop.start()
    shop.until(lambda: list(shop.home.workspace("T-0001").glob("*/half.txt")))
    driver.send_signal(signal.SIGINT)
    assert driver.wait() == 130
    (stopped,) = shop.runs("coder")
    assert (stopped["outcome"], shop.task()["rounds"]) == ("stopped", 0)
    with shop.store() as store:
        process = store.run(stopped["id"]).process
    shop.until(lambda: not processes.is_alive(process))

    shop.run()
    assert (shop.repo / "half.txt").read_text() == "before Ctrl-C"


def test_of_several_runs_the_last_one_to_be_interrupted_stops_the_agents(shop):
    def interrupt(driver):
        driver.send_signal(signal.SIGINT)
        assert driver.wait() == 130

    shop.agents("def coder(): wait_for('never')")
    shop.add()
    first = shop.start()
    shop.until(lambda: shop.running("coder"))
    second, third = shop.start(), shop.start()
    for driver in (second, third):
        shop.until(lambda driver=driver: is_driving(driver))
    shop("tell", "t1", "Roll call")  # One that has told of this is past its first tick, and the imports in it.
    shop.until(lambda: (shop.folder / "run.log").read_text().count("Roll call") == 3)
    interrupt(third)
    assert shop.running("coder") and "goes on" in (shop.folder / "run.log").read_text()
    interrupt(first)
    shop.until(lambda: shop.running("coder") and wake.driver(shop.home))
    interrupt(second)
    assert {run["outcome"] for run in shop.runs("coder")} == {"stopped"}


def is_driving(process):
    with suppress(FileNotFoundError):  # A descriptor was closed meanwhile.
        return any(each.readlink().name == "wake.pipe" for each in Path(f"/proc/{process.pid}/fd").iterdir())


def test_a_run_whose_output_is_closed_stops_its_agents(shop):
    shop.agents("def coder(): wait_for('never')")
    shop.add()
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*FACTORY, "run"], env=shop.env, cwd=shop.folder, **pipes) as driver:
        try:
            shop.until(lambda: shop.running("coder"))
            driver.stdout.close()
            shop.add("Something to print")
            assert (driver.wait(60), driver.stderr.read()) == (1, b"")
        finally:
            driver.kill()
    assert {run["outcome"] for run in shop.runs("coder")} == {"stopped"}


@pytest.fixture
def no_sandbox(shop):
    """A bubblewrap that fails as it does in a container without user namespaces."""
    program = shop.folder / "bin/bwrap"
    repos.write(
        program.parent, {"bwrap": "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"}
    )
    program.chmod(0o755)
    shop.env["PATH"] = f"{program.parent}:{shop.env['PATH']}"
    return shop


def test_where_the_sandbox_cannot_start_nothing_runs_and_the_message_gives_the_fix(no_sandbox):
    no_sandbox.add()
    (line,) = no_sandbox.run(expect=1).stderr.splitlines()
    assert "cannot start" in line and "sysctl" in line and 'sandbox = "off"' in line
    assert no_sandbox.runs() == []
    assert "factory demo --no-sandbox" in no_sandbox("demo", expect=1).stderr


def test_a_tick_does_not_fall_back_to_running_an_agent_outside_the_sandbox(no_sandbox):
    ran = no_sandbox.folder / "ran"
    no_sandbox.agents(f"Path({str(ran)!r}).touch()")
    no_sandbox.add()
    no_sandbox("tick")
    (run, *_) = no_sandbox.until(lambda: [run for run in no_sandbox.runs("coder") if run["ended"]])
    assert run["outcome"] == "fault" and "sandbox cannot start" in run["detail"]
    assert not ran.exists()
