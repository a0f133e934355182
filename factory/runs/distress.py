"""Telling the owner that the tick itself keeps failing. The log, or config.toml, may be the very thing that is broken.

Each tick that succeeds touches a file that holds the `notify` URLs. Sending removes the file, so the owner hears once.
"""

import time
from collections.abc import Sequence
from contextlib import suppress

from factory.host import atomic
from factory.host.home import Home

PATIENCE = 120
"""Seconds. An edit of config.toml that is mended at once is nobody's business."""
_FILE = "last-tick"
_TEXT = "Nothing is moving, because the tick keeps failing.\nfactory tick"


def all_is_well(home: Home, urls: Sequence[str]) -> None:
    file, content = home.root / _FILE, "\0".join(urls).encode()
    if file.exists() and file.read_bytes() == content:
        file.touch()
    else:
        atomic.write(file, content, 0o600)


def signal(home: Home) -> None:
    """The error is not sent, since it may quote a secret that nothing could now recognise."""
    from factory.runs.notifier import send

    file = home.root / _FILE
    with suppress(OSError):
        if time.time() - file.stat().st_mtime > PATIENCE:
            heard = [url for url in file.read_bytes().decode().split("\0") if url and send(url, "tick", _TEXT)]
            if heard:
                file.unlink()
