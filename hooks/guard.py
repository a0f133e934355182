"""PreToolUse hook for Claude Code and Codex: `python -I -S guard.py [SOCKET]`, with the hook's JSON on stdin.

It relays the call to the run's supervisor (SOCKET, or $FACTORY_GUARD) and exits 0 to allow it. Anything else, from a
denial to a supervisor that is gone, is exit 2 with a reason on stderr: the one outcome that both CLIs treat as a block.

It starts once per tool call, so it imports only C modules: `socket`, `os` and `json` would double its time.
"""

import _socket
import posix
import sys

PATIENCE = 20  # seconds; keep the CLI's own hook timeout longer, since a CLI may run the call when that one ends


def ask() -> bytes:
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    connection.settimeout(PATIENCE)
    connection.connect(sys.argv[1] if len(sys.argv) > 1 else posix.environ[b"FACTORY_GUARD"])
    while chunk := posix.read(0, 65536):
        connection.sendall(chunk)
    connection.shutdown(_socket.SHUT_WR)
    return b"".join(iter(lambda: connection.recv(65536), b""))


def main() -> int:
    try:
        answer = ask()
    except Exception as error:
        answer = f"deny The guard cannot be reached ({error!r}). Return `blocked` if this lasts.".encode()
    if answer == b"allow":
        return 0
    posix.write(2, (answer.removeprefix(b"deny ") or b"The guard gave no answer. Try the call again.") + b"\n")
    return 2


if __name__ == "__main__":
    sys.exit(main())
