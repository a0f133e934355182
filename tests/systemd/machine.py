"""Runs a test in User-Mode Linux: a kernel of its own, so real cgroups, with no privilege and no network."""

import compileall
import shlex
import subprocess
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from tests.systemd import guest

# The caller's own files appear as the guest user's, so the checkout is readable wherever it is.
BOX = (
    f"bwrap --unshare-all --unshare-user --uid {guest.UID} --gid {guest.UID} --die-with-parent --ro-bind / / "
    "--dev /dev --proc /proc --tmpfs /run --tmpfs /sys --clearenv --setenv HOME /run --setenv TMPDIR /dev/shm"
)
KERNEL = "/usr/bin/linux.uml mem=1024M rootfstype=hostfs rootflags=/ ro init=/run/init con=null con0=null,fd:1 quiet"


def in_machine(story):
    """Makes a test of `story(folder, manager)`."""

    def test(tmp_path):
        # The machine's disk is read-only, so each of its processes would compile whatever is stale.
        compileall.compile_dir(guest.CHECKOUT / "factory", quiet=2)
        start = [sys.executable, "-u", guest.__file__, f"tests.systemd.{Path(story.__code__.co_filename).stem}"]
        (init := tmp_path / "init").write_text(f"#!/bin/sh\nexec {shlex.join([*start, story.__name__])}\n")
        init.chmod(0o755)
        (passwd := tmp_path / "passwd").write_text(f"lab:x:{guest.UID}:{guest.UID}::{guest.HOME}:/bin/sh\n")
        files = ["--ro-bind", init, "/run/init", "--ro-bind", passwd, "/etc/passwd"]
        command, output = [*BOX.split(), *files, *KERNEL.split()], ""
        with subprocess.Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, text=True) as machine:
            try:
                for line in machine.stdout:
                    print(line, end="", flush=True)
                    output += line
            finally:
                machine.kill()
        assert guest.PASSED in output

    test.story = story
    return test
