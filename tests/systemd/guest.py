"""Process 1 of the test machine, and the user manager that it gives one test: `guest.py MODULE TEST`."""

import ctypes
import faulthandler
import fcntl
import os
import socket
import struct
import subprocess
import sys
import termios
import time
import traceback
from importlib import import_module
from pathlib import Path

UID = 4242
HOME, RUNTIME = Path("/run/home"), Path(f"/run/user/{UID}")
CGROUP = Path("/sys/fs/cgroup/user")
LOUD = "--log-target=console --default-standard-output=inherit"
PASSED = "the test passed"
POWER_OFF, SIOCSIFFLAGS, BIND = 0x4321FEDC, 0x8914, 0x1000
CHECKOUT = Path(__file__).parents[2]
NEEDED = (CHECKOUT, Path(sys.prefix), Path(sys.base_prefix))


class Manager:
    """A real `systemd --user`, in a cgroup that is delegated to it."""

    def start(self):
        join = f"echo $$ >{CGROUP}/cgroup.procs && exec /lib/systemd/systemd --user {LOUD}"
        self._process = subprocess.Popen(["sh", "-c", join], start_new_session=True)
        while self.ctl("is-system-running", "--wait") not in ("running", "degraded"):
            assert self._process.poll() is None, "the manager did not start"
            time.sleep(0.1)

    def stop(self):
        """As at a shutdown."""
        self._process.terminate()
        self._process.wait()
        self._clear()

    def crash(self):
        """As in a power cut: every process dies at once, and /run is lost."""
        (CGROUP / "cgroup.kill").write_text("1")
        self._process.wait()
        self._clear()

    def _clear(self):
        while "populated 1" in (CGROUP / "cgroup.events").read_text():
            time.sleep(0.05)
        for folder, _, _ in list(os.walk(CGROUP, topdown=False))[:-1]:
            Path(folder).rmdir()
        (CGROUP / "cgroup.subtree_control").write_text("-memory -pids")
        subprocess.run(["find", RUNTIME, "-mindepth", "1", "-delete"], stderr=subprocess.DEVNULL)

    def ctl(self, *arguments):
        return subprocess.run(["systemctl", "--user", *arguments], capture_output=True, text=True).stdout.strip()


def mount(source, place, kind="", flags=0):
    place.mkdir(parents=True, exist_ok=True)
    assert ctypes.CDLL(None).mount(source.encode(), bytes(place), kind.encode(), flags, None) == 0, place


def boot():
    covered = {path: os.open(path, os.O_PATH) for path in NEEDED if path.is_relative_to("/tmp")}
    for kind, place in [
        ("proc", "/proc"),
        ("sysfs", "/sys"),
        ("cgroup2", "/sys/fs/cgroup"),
        ("tmpfs", "/run"),
        ("tmpfs", "/tmp"),
        ("devpts", "/dev/pts"),
    ]:
        mount(kind, Path(place), kind)
    for path, handle in covered.items():
        mount(f"/proc/self/fd/{handle}", path, flags=BIND)
    Path("/dev/fd").symlink_to("/proc/self/fd")
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", 1))
    (CGROUP.parent / "cgroup.subtree_control").write_text("+memory +pids")
    for folder in (Path("/run/systemd/system"), HOME, RUNTIME, CGROUP):
        folder.mkdir(parents=True, mode=0o700)
    for path in (HOME, RUNTIME, CGROUP, *CGROUP.iterdir(), CGROUP.parent / "cgroup.procs"):
        os.chown(path, UID, UID)


def run_test(module, name):
    os.setgid(UID)
    os.setuid(UID)
    os.environ.clear()
    os.environ.update(PATH="/usr/bin:/bin", HOME=str(HOME), XDG_RUNTIME_DIR=str(RUNTIME))
    os.environ.update(LANG="C.UTF-8", GIT_CONFIG_NOSYSTEM="1")
    faulthandler.dump_traceback_later(900, exit=True)
    manager = Manager()
    manager.start()
    getattr(import_module(module), name).story(HOME, manager)
    print(PASSED)


if __name__ == "__main__":
    try:
        boot()
        if not (child := os.fork()):
            sys.path[0] = str(CHECKOUT)
            run_test(*sys.argv[1:])
        else:
            while os.wait()[0] != child:
                pass
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    if os.getpid() == 1:
        termios.tcdrain(1)
        ctypes.CDLL(None).reboot(POWER_OFF)
