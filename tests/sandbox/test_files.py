import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from factory.domain.errors import BadInput
from factory.host.sandbox import SandboxError, probe


def write(path, text="canary", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def program(path, script):
    return write(path, f"#!/bin/sh\n{script}\n", 0o755)


def test_the_workspace_appears_at_fixed_paths(box_for, workspace):
    box = box_for()
    assert box.sh('pwd; touch a ~/b "$TMPDIR/c" /workspace/agent/d').stdout == "/workspace/checkout\n"
    assert all((workspace / path).exists() for path in ("checkout/a", "home/b", "tmp/c", "agent/d"))
    assert box.mounts[box.checkout] == workspace / "checkout"


def test_a_read_only_checkout_stays_as_it_is(box_for, workspace):
    assert box_for(writable=False).sh("touch a || touch ~/b").returncode == 0
    assert not (workspace / "checkout/a").exists()


def test_a_script_cannot_read_or_change_the_log_the_config_a_ref_another_task_or_the_owners_files(
    box_for, workspace, owner
):
    home = workspace.parent
    names = ("factory.db", "config.toml", "clone/refs/heads/main", "T-0002/checkout/work")
    secrets = [*(write(home / name) for name in names), write(owner / ".ssh/id_ed25519")]
    blob = write(home / "clone/objects/blob", "object")
    box = box_for(hidden=[home], readable=[blob.parent])
    assert box.sh('cat "$@"', *secrets, blob).stdout == "object"
    assert box.sh('for f; do echo x > "$f" && echo wrote; done', *secrets, blob).stdout == ""
    assert [path.read_text() for path in (*secrets, blob)] == ["canary"] * 5 + ["object"]


def test_the_nearest_of_hidden_and_readable_decides(box_for, tmp_path):
    files = [write(tmp_path / "a" / name, f"{name} ") for name in ("1", "key", "b/2", "b/c/3")]
    box = box_for(readable=[tmp_path / "a", tmp_path / "a/b/c"], hidden=[tmp_path / "a/b", tmp_path / "a/key"])
    assert box.sh('cat "$@"', *files).stdout == "1 b/c/3 "


def test_the_rest_of_the_host_is_absent_and_the_system_is_read_only(box_for):
    box = box_for()
    assert (
        box.sh("test -r /etc/shadow -a -s /etc/shadow -o -s /etc/gitconfig -o -e /var/log -o -e /srv").returncode == 1
    )
    assert box.sh("for d in / /usr /etc /run/factory; do test -w $d && echo $d; done").stdout == ""
    assert box.sh("grep CapEff /proc/self/status").stdout.split() == ["CapEff:", "0" * 16]
    assert box.sh("whoami").stdout == "factory\n"


@pytest.mark.parametrize("user", [0, 1000], ids=["root", "their owner"])
def test_a_workers_settings_and_keys_under_etc_stay_out(tmp_path, user):
    """The machine is an outer bubblewrap with an /etc of the test's own."""
    etc = tmp_path / "etc"
    for_all = ("nomad.d/nomad.hcl", "nomad.d/tls/ca.pem", "systemd/system/nomad.service", "a/b.env", "a/client-key.pem")
    for name in (*for_all, "closed/file", "unlisted/file", "no-entry/file"):
        write(etc / name)
    write(etc / "a/b/c/d/e/token", mode=0o640)
    for name, mode in {"closed": 0o700, "unlisted": 0o711, "no-entry": 0o744}.items():
        (etc / name).chmod(mode)
    for name in ("passwd", "group", "hosts"):
        write(etc / name, "ordinary")
    machine = [
        shutil.which("bwrap"),
        "--unshare-user",
        "--uid",
        str(user),
        "--dev-bind",
        "/",
        "/",
        "--bind",
        etc,
        "/etc",
    ]
    machine += ["--cap-add", "ALL"] if user == 0 else []
    script = """
import pathlib, subprocess, sys
from factory.host.sandbox import Spec, open_box
with open_box(Spec(pathlib.Path(sys.argv[1]))) as box:
    subprocess.run(box.argv(["grep", "-rlE", "canary|ordinary", "/etc"]))
"""
    seen = subprocess.run([*machine, sys.executable, "-c", script, tmp_path / "box"], capture_output=True, text=True)
    assert seen.stdout == "/etc/hosts\n", seen.stderr


def test_toolchains_on_the_path_work_without_the_credentials_beside_them(box_for, owner, monkeypatch):
    program(owner / ".cargo/bin/one", 'cat "$RUSTUP_HOME/toolchains/stable"')
    write(owner / ".rustup/toolchains/stable", "1")
    program(owner / ".pyenv/shims/two", 'exec "$PYENV_ROOT/versions/3/bin/two"')
    program(owner / ".pyenv/versions/3/bin/two", "printf 2")
    tool = owner / ".local/share/uv/tools/three"
    program(tool / "bin/three", f"cat {tool}/lib/data")
    write(tool / "lib/data", "3")
    (owner / ".local/bin").mkdir()
    (owner / "current").symlink_to(tool)
    (owner / ".local/bin/three").symlink_to("../../current/bin/three")
    program(owner / "scripts/four", "printf 4")
    names = (".cargo/credentials.toml", ".npmrc", ".local/share/keyrings/login", "scripts/.env", "notes")
    secrets = [write(owner / name) for name in names]
    folders = [owner / name for name in (".cargo/bin", ".pyenv/shims", ".local/bin", "scripts", "")]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    monkeypatch.delenv("PYENV_ROOT", raising=False)
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    box = box_for(hidden=[owner])
    assert box.sh('one; two; three; four; cat "$@"', *secrets).stdout == "1234"
    assert box.sh('touch "$1"', owner / ".cargo/bin/new").returncode != 0


def test_a_hidden_folder_stays_hidden_when_it_is_on_the_path(box_for, tmp_path, monkeypatch):
    tool = program(tmp_path / "repo/bin/tool", "echo ran")
    monkeypatch.setenv("PATH", f"{tool.parent}:.:{os.environ['PATH']}")
    assert box_for(hidden=[tmp_path / "repo"]).sh("cp /bin/true tool; tool").returncode == 127


def test_the_factorys_own_python_and_the_owners_both_run(box_for):
    box = box_for()
    assert box.sh('"$1" -c "import factory.host.sandbox, msgspec" && python3 -V', sys.executable).returncode == 0


@pytest.mark.parametrize("enabled", [True, False])
def test_the_owners_git_settings_and_tokens_stay_out(box_for, owner, monkeypatch, enabled):
    write(owner / ".gitconfig", "[commit]\ngpgsign = true\n")
    for name in ("GIT_DIR", "GIT_AUTHOR_NAME", "GH_TOKEN", "ANTHROPIC_API_KEY", "SSH_AUTH_SOCK", "NOMAD_TOKEN"):
        monkeypatch.setenv(name, "canary")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:canary@mirror.test")
    box = box_for(enabled=enabled, env={"GIVEN": "a 'b'\n$c"})
    commit = box.sh("git init -q && git commit -qm x --allow-empty && git log --format='%an <%ae>'")
    assert commit.stdout == "Factory <factory@localhost>\n"
    assert "canary" not in box.sh("env; cat /proc/1/environ" if enabled else "env").stdout
    assert box.sh('printf %s "$GIVEN"').stdout == "a 'b'\n$c"
    assert "$c" not in " ".join(box.argv(["true"]))
    assert box.sh("pwd").stdout == f"{box.checkout}\n"


def test_a_variable_that_would_turn_into_options_is_refused(box_for):
    with pytest.raises(BadInput, match="NAME"):
        box_for(env={"NAME": "a\0b"})


@pytest.mark.parametrize("enabled", [True, False])
def test_nomads_variables_are_refused_even_when_the_owner_names_them(box_for, enabled):
    with pytest.raises(BadInput, match="NOMAD_TOKEN is the cluster's"):
        box_for(enabled=enabled, env={"NOMAD_TOKEN": "canary"})


def test_two_checkouts_do_not_share_a_stash(box_for, tmp_path):
    one, other = box_for(), box_for(workspace=tmp_path / "other")
    start = "git init -q && git commit -qm x --allow-empty"
    assert one.sh(f"{start} && touch f && git stash -qu && git stash list").stdout
    assert other.sh(f"{start} && git stash list").stdout == ""


@pytest.mark.parametrize("end", ["source", "target"])
def test_no_mount_follows_a_link_that_an_agent_left(box_for, workspace, tmp_path, end):
    cache = write(tmp_path / "cache/file").parent
    (workspace / "checkout/a/b").mkdir(parents=True)
    mount = (workspace / "checkout/a/b", Path("/data")) if end == "source" else (cache, Path("/workspace/checkout/a/b"))
    box = box_for(mounts=[(*mount, True)])
    assert box.sh('mv a old && ln -s "$1" a', cache).returncode == 0
    with pytest.raises(SandboxError, match="link"):
        box.argv(["true"])


def test_the_whole_of_a_shared_folder_cannot_be_made_readable(box_for):
    with pytest.raises(SandboxError, match="all of /tmp"):
        box_for(readable=[Path("/tmp")])


def test_the_factorys_own_git_calls_cannot_see_a_login(box_for, workspace, tmp_path):
    write(workspace / "agent/login")
    write(workspace / "checkout/file", "work")
    box = box_for(mounts=[(write(tmp_path / "saved"), Path("/workspace/agent/saved"), True)])
    seen = subprocess.run(box.bare_argv(["sh", "-c", "cat file /workspace/agent/*"]), capture_output=True, text=True)
    assert seen.stdout == "work"


def test_the_probe_passes_here():
    assert probe() is None


def test_a_missing_bubblewrap_is_named_with_its_fix(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match=r'apt install bubblewrap.*sandbox = "off"'):
        probe()


def test_a_machine_without_user_namespaces_is_told_how_to_allow_them():
    machine = [shutil.which("bwrap"), "--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]
    script = "from factory.host.sandbox import probe; probe()"
    trial = subprocess.run([*machine, sys.executable, "-c", script], capture_output=True, text=True)
    assert "SandboxError: The sandbox cannot start" in trial.stderr
    assert "sudo sysctl" in trial.stderr
