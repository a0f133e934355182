"""The first program inside a sandbox that has something to reach or to start.

    bridge.py SERVICES_SCRIPT [PORT=SOCKET ...] -- COMMAND ...

It relays loopback ports to the Unix sockets that lead outside, starts the services, and becomes the command.
It runs as a script ahead of every command, so it imports little: `socket` and `signal` would double its start-up.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import _thread
import os
import select
import sys
import time

SERVICES_FAILED = 121
"""The exit code when the `services` command failed, and so the main command never ran."""

_CONTROL = "/run/factory/"
_SETTLE_SECONDS = 1
_PATIENCE_SECONDS = 30


def splice(one: int, other: int) -> None:
    """Copy between two sockets until both directions have ended, then close them."""
    ends = _socket.socket(fileno=one), _socket.socket(fileno=other)
    done = _thread.allocate_lock()
    done.acquire()

    def answer() -> None:
        _pump(ends[1], ends[0])
        done.release()

    _thread.start_new_thread(answer, ())
    _pump(*ends)
    done.acquire()
    for end in ends:
        end.close()


def _pump(source: _socket.socket, sink: _socket.socket) -> None:
    try:
        try:
            while data := source.recv(1 << 16):
                sink.sendall(data)
        finally:
            sink.shutdown(_socket.SHUT_WR)
    except OSError:
        pass  # One side hung up, which the other learns from the shutdown.


def _start_relays(routes: list[str]) -> None:
    listeners = {}
    for route in routes:
        port, _, path = route.partition("=")
        listener = _socket.socket()
        listener.bind(("127.0.0.1", int(port)))
        listener.listen(128)
        listeners[listener] = path
    # Both, since `_end_with_the_box` must never run outside a process namespace of its own. Its init is 1.
    enclosed = os.getpid() == 2 and path.startswith(_CONTROL)
    if not _detach():
        return
    if enclosed:
        _thread.start_new_thread(_end_with_the_box, ())
    while True:
        for listener in select.select(list(listeners), [], [])[0]:
            _thread.start_new_thread(_relay, (listener._accept()[0], listeners[listener]))  # type: ignore[attr-defined]


def _end_with_the_box() -> None:
    """Bubblewrap's `--die-with-parent` misses a parent that dies during set-up. The lock is held by the open box."""
    import fcntl

    try:
        fcntl.flock(os.open(f"{_CONTROL}open", os.O_RDONLY), fcntl.LOCK_SH)
    finally:
        try:
            os.kill(-1, _signal.SIGKILL)
        finally:
            os._exit(0)  # Init leaves with its last child.


def _relay(client: int, path: str) -> None:
    outside = _socket.socket(_socket.AF_UNIX)
    if outside.connect_ex(path):
        os.close(client)
    else:
        splice(client, outside.detach())


def _detach() -> bool:
    """Fork a process that the command neither waits for nor shares its streams with. True in that process."""
    if child := os.fork():
        os.waitpid(child, 0)
        return False
    if os.fork():
        os._exit(0)
    os.setsid()
    _redirect(os.devnull)
    return True


def _redirect(output: str) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), 1)
    os.dup2(1, 2)


def _start_services(script: str) -> None:
    """Return once the script has succeeded, or has stayed in the foreground as a server."""
    log = os.environ["TMPDIR"] + "/services.log"
    if not (shell := os.fork()):
        _redirect(log)
        _become(["/bin/sh", script])
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (now := time.monotonic()) < deadline:
        ended, status = os.waitpid(shell, os.WNOHANG)
        if ended and status:
            _report_failure(os.waitstatus_to_exitcode(status), log)
        if ended:
            return
        if _is_serving(shell):
            deadline = min(deadline, now + _SETTLE_SECONDS)
        time.sleep(0.02)


def _report_failure(code: int, log: str) -> None:
    os.write(2, f"factory: the project's `services` command failed with exit code {code}. Its output:\n".encode())
    output = os.open(log, os.O_RDONLY)
    os.write(2, os.pread(output, 4000, max(0, os.fstat(output).st_size - 4000)))
    sys.exit(SERVICES_FAILED)


def _is_serving(pid: int) -> bool:
    """Whether a process or a descendant listens on a TCP port. A daemon is no longer a descendant."""
    from pathlib import Path

    try:
        rows = [row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()]
        listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
        if any(str(fd.readlink()) in listening for fd in Path(f"/proc/{pid}/fd").iterdir()):
            return True
        return any(_is_serving(int(child)) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    except OSError:
        return False  # It ended or closed a file meanwhile. The next look will tell.


def _become(command: list[str]) -> None:
    for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(ignored_by_python, _signal.SIG_DFL)
    os.execv(command[0], command)


def main(arguments: list[str]) -> None:
    split = arguments.index("--")
    services, *routes = arguments[:split]
    if routes:
        _start_relays(routes)
    if services:
        _start_services(services)
        if os.access(services, os.W_OK):  # No sandbox, so they outlive this command and serve the next one too.
            os.truncate(services, 0)
    _become(arguments[split + 1 :])


if __name__ == "__main__":
    main(sys.argv[1:])
