"""What a running job last said about itself."""

from factory.domain.record import Record
from factory.domain.usage import Usage


class Progress(Record, frozen=True):
    """A run's `progress.json`. After a supervisor is killed, it is all that is known of the run's cost."""

    at: float
    activity: str = ""
    usage: Usage = Usage()
    session: str | None = None
