import fcntl
import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

from factory.host.sandbox import SERVICES_FAILED, Spec, open_box, sweep

# A double-forked process that holds a lock for as long as it lives.
DAEMON = "exec 8> lock; flock 8; (setsid sleep 30 </dev/null >/dev/null 2>&1 &)"


def python(code):
    return shlex.join([sys.executable, "-ISc", code])


def is_released(lock):
    with lock.open() as file:
        for _ in range(500):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(0.02)
            else:
                return True
    return False


def test_exit_codes_and_streams_are_the_commands_own(box_for):
    box = box_for()
    ran = subprocess.run(box.argv(["sh", "-c", "cat; yes | head -1; exit 7"]), input=b"in\n", capture_output=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (7, b"in\ny\n", b"")
    assert subprocess.run(box.argv(["no-such-program"]), capture_output=True).returncode == 127


def test_a_double_forked_process_ends_with_the_command(box_for, workspace):
    assert box_for().sh(DAEMON).returncode == 0
    assert is_released(workspace / "checkout/lock")


def test_without_a_sandbox_it_ends_with_the_box(workspace):
    with open_box(Spec(workspace, enabled=False)) as box:
        subprocess.run(box.argv(["sh", "-c", DAEMON]), check=True)
    assert is_released(workspace / "checkout/lock")


def test_nothing_survives_a_killed_supervisor(box_for, workspace):
    argv = box_for().argv(["sh", "-c", f"{DAEMON}; echo up; sleep 30"])
    supervise = "import subprocess, sys; subprocess.run(sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", supervise, *argv], stdout=subprocess.PIPE) as supervisor:
        assert supervisor.stdout.readline() == b"up\n"
        supervisor.kill()
    assert is_released(workspace / "checkout/lock")


def test_a_command_ends_with_its_box_though_its_parent_lives(workspace):
    with open_box(Spec(workspace)) as box:
        argv = box.argv(["sh", "-c", f"{DAEMON}; echo up; read line"])
        command = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert command.stdout.readline() == b"up\n"
    with command:
        assert command.wait(timeout=20) == 128 + signal.SIGKILL
    assert is_released(workspace / "checkout/lock")


def test_a_sweep_takes_what_a_killed_supervisor_left_and_nothing_else(box_for, tmp_path):
    folder, control = tmp_path / "tmp", box_for().socket("any").host.parents[1]
    left, starting, living, unrelated = (
        folder / name for name in (control.name, f"{control.name}-starting", f"{control.name}-living", "unrelated")
    )
    for each in (left, starting, living, unrelated):
        (each / "shared").mkdir(parents=True)
    (left / "shared/open").touch()
    (living / "shared/open").symlink_to(control / "shared/open")
    (link := folder / f"{control.name}-link").symlink_to(unrelated)
    for old in (left, living, unrelated, link):
        os.utime(old, (0, 0), follow_symlinks=False)
    os.utime(starting, (time.time() + 3600,) * 2)
    sweep(folder)
    assert set(folder.iterdir()) == {starting, living, unrelated, link}
    assert (unrelated / "shared").is_dir()


def test_two_sandboxes_bind_the_same_port_and_see_only_their_own_processes(box_for, tmp_path):
    bind = "import socket; s = socket.create_server(('127.0.0.1', 8000)); print('bound', flush=True)"
    argv = box_for().argv([sys.executable, "-c", f"{bind}; input()  # the first"])
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        assert first.stdout.readline() == b"bound\n"
        second = box_for(workspace=tmp_path / "other").sh(f"{python(bind)}; cat /proc/[0-9]*/cmdline")
        first.communicate(b"\n")
    assert second.stdout.startswith("bound\n")
    assert "the first" not in second.stdout


@pytest.mark.parametrize("enabled", [True, False])
def test_services_that_daemonize_are_waited_for(box_for, enabled):
    box = box_for(enabled=enabled, services=f"{DAEMON}; echo noise; sleep 0.1; echo ready > state")
    assert box.sh("cat state").stdout == box.sh("cat state").stdout == "ready\n"


def test_a_service_may_stay_in_the_foreground(box_for):
    serve = "import socket; s = socket.create_server(('127.0.0.1', 5432)); s.accept()[0].send(b'db')"
    ask = "import socket; print(socket.create_connection(('127.0.0.1', 5432)).recv(2).decode())"
    assert box_for(services=python(serve)).sh(python(ask)).stdout == "db\n"


def test_failed_services_are_told_apart_from_a_failed_command(box_for):
    ran = box_for(services="echo no database; exit 3").sh("echo ran")
    assert (ran.returncode, ran.stdout) == (SERVICES_FAILED, "")
    assert "exit code 3" in ran.stderr
    assert "no database" in ran.stderr


@pytest.fixture
def beside_login(box_for, workspace):
    (workspace / "agent/claude/shell-snapshots").mkdir(parents=True)
    (workspace / "agent/claude/login").write_text("canary")
    (workspace / "agent/claude/shell-snapshots/one").write_text("snapshot")
    return box_for


def test_the_agents_commands_cannot_reach_the_login_that_its_cli_reads(beside_login, workspace):
    box = beside_login(env={"CLAUDE_CODE_OAUTH_TOKEN": "canary"})
    login = "/workspace/agent/claude/login"
    assert box.sh(f"cat {login}").stdout == "canary"
    command = f"cat {login} /proc/*/environ /proc/*/root{login}; env; ln {login} copy; echo x > {login}"
    assert "canary" not in box.sh('"$1" "$2"; true', box.shell_prefix, command).stdout
    assert (workspace / "agent/claude/login").read_text() == "canary"
    assert not (workspace / "checkout/copy").exists()


def test_ordinary_work_goes_on_under_the_shell_prefix(beside_login):
    box = beside_login()
    work = "git init -q; mkdir a b; touch a/f /tmp/f ~/f; ln a/f b/f; git add .; git commit -qm x; yes | head -0"
    ran = box.sh('"$1" "$2"', box.shell_prefix, f"set -e; {work}; cat /workspace/agent/claude/shell-snapshots/one")
    assert (ran.stdout, ran.stderr) == ("snapshot", "")


def test_services_cannot_reach_the_login_either(beside_login):
    assert beside_login(services="cat /workspace/agent/claude/login > copy; true").sh("cat copy").stdout == ""


def test_nothing_runs_when_landlock_cannot_be_applied(box_for):
    box = box_for()
    # The kernel nests at most 16 rule sets.
    command = f'N=$((N+1)); export N; [ $N -gt 17 ] && echo ran || exec {box.shell_prefix} "$AGAIN"'
    ran = box.sh('export AGAIN="$1"; eval "$1"', command)
    assert ran.stdout == ""
    assert "Landlock could not protect the login" in ran.stderr
