"""The web UI's lasting token, and where a running server can be reached."""

import os
from pathlib import Path
from typing import NamedTuple

from factory.domain.errors import BadInput
from factory.host import atomic
from factory.host.home import Home
from factory.host.locks import held, is_held

PORT = 7420
MIN_LENGTH = 32


class Address(NamedTuple):
    port: int
    token: str

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def url(self) -> str:
        return f"{self.origin}/?token={self.token}"

    @property
    def tunnel(self) -> str:
        import getpass

        return f"ssh -N -L {self.port}:127.0.0.1:{self.port} {getpass.getuser()}@{os.uname().nodename}"


def load(home: Home) -> str:
    """Made on first use. Deleting the file and restarting the server signs every browser out."""
    path = home.root / "token"
    with held(home.lock("token"), wait=True):
        if not path.exists():
            atomic.write(path, os.urandom(24).hex().encode(), 0o600)
    token = path.read_text(errors="replace").strip()
    if len(token) < MIN_LENGTH or not (token.isascii() and token.isalnum()):
        raise BadInput(f"{path} must hold {MIN_LENGTH} or more letters and digits; delete it to get a new token")
    return token


def mark(home: Home, port: int) -> Path:
    """The lock that a server holds while it listens. Unlike a file with the port in it, it dies with the server."""
    return home.lock(f"serve-{port}")


def address(home: Home) -> Address | None:
    """None when no server is running."""
    for path in sorted(home.lock("serve").parent.glob("serve-[0-9]*")):
        if is_held(path):
            return Address(int(path.name.removeprefix("serve-")), load(home))
    return None
