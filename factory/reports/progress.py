"""What a run is doing now. It changes too often for the log, so it is a file."""

import msgspec

from factory.domain.progress import Progress
from factory.host.home import Home


def read(home: Home, run: str) -> Progress | None:
    try:
        return msgspec.json.decode((home.run(run) / "progress.json").read_bytes(), type=Progress)
    except (OSError, msgspec.DecodeError):
        return None
