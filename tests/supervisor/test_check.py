import json
import shlex
import signal
import sys

import pytest

TOKEN = "ghp_" + "q7Zk2Lw9Xb4N" * 3


def outline(report):
    assert report.ending == "done", report.detail
    return [(step.kind, step.exit_code) for step in report.steps]


def test_proofs_still_run_after_a_red_check(shop):
    report = shop.check("echo broken; exit 3", proofs=("grep 1 app.txt", "false"), setup="true")
    assert outline(report) == [("setup", 0), ("check", 3), ("proof", 0), ("proof", 1)]
    assert [step.tail for step in report.steps[1:3]] == ["broken\n", ""]


def test_a_failed_set_up_ends_the_recipe(shop):
    report = shop.check("true", setup="echo no network; exit 7")
    assert outline(report) == [("setup", 7)]
    assert report.steps[0].tail == "no network\n"


def test_a_recipe_may_have_only_proofs(shop):
    assert outline(shop.check(None, proofs=("true",))) == [("proof", 0)]


@pytest.mark.parametrize(("decorator", "tests"), [("", 1), ("@unittest.skip('')", 0)])
@pytest.mark.parametrize("runner", ["unittest", "pytest -q"])
def test_a_check_that_skips_every_test_does_not_pass(shop, runner, decorator, tests):
    code = f"import unittest\n{decorator}\nclass T(unittest.TestCase):\n    def test(self): pass\n"
    check = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m {runner}"
    (step,) = shop.check(check, shop.candidate({"test_app.py": code})).steps
    assert (step.exit_code, step.tests, step.passed) == (0, tests, bool(tests))


def test_services_start_afresh_for_each_command(shop):
    report = shop.check("test -d /tmp/db", proofs=("test -d /tmp/db",), services="mkdir /tmp/db")
    assert outline(report) == [("services", 0), ("check", 0), ("proof", 0)]


@pytest.mark.parametrize("lines", [1, 5000])
def test_services_that_fail_are_blamed_and_not_the_check(shop, lines):
    (step,) = shop.check("true", services=f"seq {lines}; echo no database; false").steps
    assert (step.kind, step.passed) == ("services", False)
    assert "no database" in step.tail


def test_a_command_that_outlasts_its_patience_is_red(shop):
    (step,) = shop.check(f"sleep {shop.nap}", patience=0.2).steps
    assert step.timed_out
    shop.until(lambda: not shop.sleepers())


def test_a_sandbox_that_cannot_start_is_a_fault_and_not_a_red_step(shop, monkeypatch):
    monkeypatch.setattr("factory.host.sandbox.bubblewrap.isolation", lambda: ["--no-such-option"])
    report = shop.check("true")
    assert (report.ending, report.steps) == ("fault", ())
    assert "sandbox cannot start" in report.detail


def test_a_full_disk_is_a_fault(shop):
    (shop.home / "runs/R-1").mkdir(parents=True)
    (shop.home / "runs/R-1/output.log").symlink_to("/dev/full")
    report = shop.check("true")
    assert (report.ending, report.steps) == ("fault", ())
    assert "disk is full" in report.detail


def test_output_is_redacted_and_plain_even_when_a_colour_splits_a_token(shop):
    commit = shop.candidate({"leak": f"{TOKEN[:9]}\x1b[1m{TOKEN[9:]}\n"})
    assert shop.check("cat leak; false", commit).steps[0].tail == "[redacted]\n"
    assert TOKEN[9:] not in shop.output("output.log")


@pytest.mark.slow
def test_200_mb_of_output_cost_little_memory_and_disk_and_are_still_counted(shop):
    flood = "yes 'a line of output that goes on for a little while' | head -n 2100000"
    check = f"echo first; {flood}; echo '3 passed in 1.0s'; {flood}; echo last; false"
    report = json.loads(shop.spawn(shop.check_job(check)).communicate()[0])
    (step,), log = report["steps"], shop.output("output.log")
    assert report["peak_kb"] < 100_000
    assert step["tests"] == 3
    assert len(step["tail"]) <= 4000 and step["tail"].endswith("last\n")
    assert len(log) < 600_000 and "\nfirst\n" in log and "bytes cut" in log


def test_a_check_imports_nothing_heavy(shop):
    report = json.loads(shop.spawn(shop.check_job("true", setup="true")).communicate()[0])
    assert report["ending"] == "done"
    assert not {"pydantic", "git", "asyncio", "psutil", "detect_secrets", "sqlite3"} & set(report["modules"])


@pytest.mark.parametrize("sandboxed", [True, False])
def test_a_double_forked_server_does_not_survive_the_check(shop, sandboxed):
    shop.sandboxed = sandboxed
    assert outline(shop.check(f"setsid -f sleep {shop.nap}; sleep 0.1")) == [("check", 0)]
    shop.until(lambda: not shop.sleepers())


@pytest.mark.parametrize("sandboxed", [True, False])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_survives_the_end_of_its_supervisor(shop, sandboxed, number):
    shop.sandboxed = sandboxed
    supervisor = shop.spawn(shop.check_job(f"setsid -f sleep {shop.nap}; sleep {shop.nap}"))
    shop.until(lambda: len(shop.sleepers()) == 2)
    supervisor.send_signal(number)
    said = supervisor.communicate()[0]
    assert number == signal.SIGKILL or json.loads(said)["ending"] == "stopped"
    shop.until(lambda: not shop.sleepers())
