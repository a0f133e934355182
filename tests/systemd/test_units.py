"""What `factory up` writes, and what it does without a manager."""

import os
import stat
import subprocess
import sys

import pytest

from factory.desk.service import environment, units
from factory.domain.config import Config, RuntimeConfig
from factory.domain.errors import BadInput
from factory.host import systemd
from factory.host.home import Home


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": "/usr/bin:relative", "HOME": str(tmp_path)})
    (made := Home(tmp_path / 'my "100%h" $HOME')).create()
    return made


def gather(home, config=None, given=None, **shell):
    """As a `factory up` in a new shell does."""
    with environment.as_in_units({"PATH": "/usr/bin:relative", **shell}):
        environment.save(home, environment.gather(home, config or Config(), given or {}))
    return {name: value for name, value in environment.saved(home).items() if name not in ("PATH", "FACTORY_HOME")}


@pytest.mark.systemd
def test_the_units_pass_systemd_analyze_verify(home, tmp_path, monkeypatch):
    (python := tmp_path / "a 50% $python").symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    for name, text in (texts := units.render(home, "/usr/bin:/a b", 7420)).items():
        (tmp_path / name).write_text(text)
    command = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", *(tmp_path / name for name in texts)]
    env = {"PATH": "/usr/bin", "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, len(texts)) == (0, 4), done.stderr
    assert "factory-" not in done.stderr


def test_two_homes_share_no_unit(tmp_path):
    one, other = (units.render(Home(tmp_path / place / "factory"), "/bin", 7420) for place in "ab")
    assert not one.keys() & other.keys()


def test_a_path_that_would_add_a_line_to_a_unit_is_refused(tmp_path):
    with pytest.raises(BadInput, match="control characters"):
        units.render(Home(tmp_path / "a\nb"), "/bin", None)


def test_only_what_runs_need_is_saved_and_only_the_owner_can_read_it(home):
    config = Config(runtimes={"mine": RuntimeConfig("codex", env=("MINE",))})
    needed = {
        "MINE": 'a "b" \\ $c\n#d',
        "OPENAI_API_KEY": "o",
        "GH_TOKEN": "g",
        "https_proxy": "p",
        "SSL_CERT_FILE": "/c",
    }
    assert gather(home, config, AWS_SECRET_ACCESS_KEY="s", GIT_DIR="/d", **needed) == needed
    assert environment.saved(home)["PATH"] == "/usr/bin"
    assert stat.S_IMODE(systemd.environment_file(home).stat().st_mode) == 0o600


def test_a_repeat_keeps_a_key_with_its_endpoint_and_follows_the_shells_settings(home):
    key = {"ANTHROPIC_API_KEY": "key", "ANTHROPIC_BASE_URL": "http://gateway"}
    gather(home, https_proxy="p", **key)
    assert gather(home, ANTHROPIC_BASE_URL="http://elsewhere") == key


def test_a_new_token_ousts_a_key_that_would_outrank_it(home):
    gather(home, ANTHROPIC_API_KEY="key")
    token = {"CLAUDE_CODE_OAUTH_TOKEN": "token"}
    assert gather(home, given=token, ANTHROPIC_API_KEY="key") == token


def test_a_token_that_was_given_is_not_ousted_by_a_key_that_the_shell_happens_to_have(home):
    token = {"CLAUDE_CODE_OAUTH_TOKEN": "token"}
    gather(home, given=token)
    assert gather(home, ANTHROPIC_API_KEY="key") == token
    assert gather(home, CLAUDE_CODE_OAUTH_TOKEN="newer") == {"CLAUDE_CODE_OAUTH_TOKEN": "newer"}


def test_without_systemd_up_names_the_alternative_and_changes_nothing(shop):
    assert "factory run --forever" in shop("up", expect=1).stderr
    assert not shop.home.is_up
    assert not systemd.environment_file(shop.home).exists()


def test_a_mark_from_another_machine_stops_no_run_and_down_waits_for_that_run(shop):
    (shop.home.root / "up").touch()
    shop.add()
    shop("tick")
    shop("down")
    assert not shop.home.is_up
    assert [run["outcome"] for run in shop.runs("coder")] == ["done"]
    assert not shop.runs("reviewer")


def test_nomads_token_is_saved_with_its_address_and_only_for_that_launcher(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell, config = {"NOMAD_TOKEN": "t", "NOMAD_ADDR": "https://a", "NOMAD_CACERT": "ca.pem"}, Config(launcher="nomad")
    kept = shell | {"NOMAD_CACERT": str(tmp_path / "ca.pem")}
    assert gather(home, config, **shell) == kept == gather(home, config, NOMAD_ADDR="https://b")
    assert gather(home, **shell) == {}
