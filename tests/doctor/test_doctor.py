import shutil

import pytest

from factory.demo.model import ScriptedModel, result, steps
from factory.desk.doctor import machine
from factory.desk.doctor.diagnosis import Patient
from factory.desk.service import environment
from factory.domain.config import Config
from factory.host.home import Home
from tests.demo.refusals import low_credit

KEY = "the-owners-dummy-key"


def failures(found):
    return {name: each["detail"] for name, each in found.items() if each["state"] == "failed"}


def test_a_sound_factory_passes_and_its_command_runtime_answers_a_probe(doctor):
    found = doctor("--probe")
    names = ["config", "git", "sandbox", "disk", "database", "units", "runtime scripted", "probe scripted"]
    assert {name: each["state"] for name, each in found.items()} == dict.fromkeys([*names, "project shop"], "ok")


def test_every_failure_is_reported_with_its_fix(shop, doctor, program):
    shop.env["PATH"] = f"{program('git', 'echo git version 2.34.1').parent}:/usr/bin:/bin"
    shop.configure(
        limits={"min_free_disk_mb": 10**12}, runtimes={"scripted": {"kind": "command", "command": ["no-such-agent"]}}
    )
    shop.home.database.write_text("not a database")
    (shop.home.root / "up").touch()
    failed = failures(doctor(expect=1))
    assert "2.38 or later" in failed["git"]
    assert "factory clean" in failed["disk"]
    assert "move it away" in failed["database"]
    assert "factory down" in failed["units"]
    assert "no-such-agent is missing" in failed["runtime scripted"]


def test_a_mistyped_notification_url_is_named_by_number_and_not_shown(shop, doctor):
    shop.configure(notify=["json://127.0.0.1:9/", "nfty://a-private-topic"])
    detail = failures(doctor(expect=1))["notify"]
    assert "number 2." in detail
    assert "private" not in detail


def test_a_project_needs_its_repository_its_base_and_a_check(shop, doctor):
    sound = shop.config["projects"]["shop"]
    gone = shutil.copytree(shop.repo, shop.folder / "gone")
    projects = {"gone": sound | {"repo": str(gone)}, "baseless": sound | {"base": "nope"}}
    shop.configure(projects=projects | {"unchecked": {"repo": str(shop.repo)}, "shop": sound})
    shutil.rmtree(gone)
    failed = failures(doctor(expect=1))
    assert list(failed) == ["project gone", "project baseless", "project unchecked"]
    assert "nope" in failed["project baseless"]
    assert "factory config set projects.unchecked.check" in failed["project unchecked"]


def test_a_base_that_is_known_to_be_red_is_a_warning(shop, doctor):
    shop.project(check="false")
    shop("project", "try", "shop", expect=4)
    assert doctor()["project shop"]["state"] == "warning"


def test_a_broken_config_is_named_and_the_machine_is_still_examined(shop):
    shop.home.config.write_text("max_agent = 2")
    lines = shop("doctor", expect=1).stdout.splitlines()
    assert lines[0].startswith("failed   config: ")
    assert "max_agents" in lines[0]
    assert lines[1].startswith("ok       git: ")


def test_ubuntus_restriction_gets_ubuntus_fix(tmp_path, monkeypatch, program):
    bwrap = program("bwrap", "echo 'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted' >&2; exit 1")
    monkeypatch.setenv("PATH", f"{bwrap.parent}:/usr/bin:/bin")
    (switch := tmp_path / "restrict").write_text("1\n")
    monkeypatch.setattr(machine, "APPARMOR", switch)
    (found,) = [each for each in machine.examine(Patient(Home(tmp_path), Config(), None)) if each.name == "sandbox"]
    assert found.state == "failed"
    assert "apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict" in found.detail


def test_the_guard_is_proven_in_the_real_cli_even_without_a_login(doctor, claude):
    claude()
    found = doctor(expect=1)
    assert found["guard claude"]["state"] == "ok"
    assert list(failures(found)) == ["runtime claude"]
    assert "claude auth login" in found["runtime claude"]["detail"]


def test_a_cli_that_skips_its_hooks_fails(shop, doctor, claude):
    claude()
    claude(command=[*shop.config["runtimes"]["claude"]["command"], "--bare", "--allowedTools=Bash"])
    shop.env["ANTHROPIC_API_KEY"] = KEY
    assert list(failures(doctor(expect=1))) == ["guard claude"]


def test_only_a_probe_calls_the_provider_once_and_with_the_key_that_runs_get(shop, doctor, claude):
    with ScriptedModel(steps(result(decision="hold", reason="A trial."))) as provider:
        claude(base_url=provider.url)
        shop.env["ANTHROPIC_API_KEY"] = "this-shells-key"
        environment.save(shop.home, {"PATH": "/usr/bin:/bin", "ANTHROPIC_API_KEY": KEY})
        (shop.home.root / "up").touch()
        assert doctor("--probe", expect=1)["probe claude"]["state"] == "ok"
    (request,) = provider.requests
    assert request.headers["x-api-key"] == KEY
    assert "haiku" in request.conversation.model


def test_a_probe_shows_the_providers_own_error(shop, doctor, claude):
    with ScriptedModel(steps(low_credit())) as provider:
        claude(base_url=provider.url)
        shop.env["ANTHROPIC_API_KEY"] = KEY
        found = doctor("--probe", expect=1)
    assert "balance is too low" in failures(found)["probe claude"]
    assert KEY not in str(found)


@pytest.mark.runtimes
@pytest.mark.parametrize(
    ("program_name", "settings"),
    [("codex", {"kind": "codex"}), ("opencode", {"kind": "acp", "models": {"standard": "anthropic/mock"}})],
)
def test_the_guard_is_proven_in_other_clis(shop, doctor, program_name, settings):
    command = [shutil.which(program_name), *(["acp"] if program_name == "opencode" else [])]
    shop.env["PATH"] += f":{shutil.which('node').rpartition('/')[0]}"
    with ScriptedModel(steps(low_credit())) as provider:
        shop.configure(runtime="other", runtimes={"other": settings | {"command": command, "base_url": provider.url}})
        assert doctor()["guard other"]["state"] == "ok"
    assert not provider.requests
