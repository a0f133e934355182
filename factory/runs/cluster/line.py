"""The coordinator's line to one worker. It waits out a break, until Nomad says that the worker is gone."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from time import monotonic, sleep
from typing import IO, TypeVar

import msgspec

from factory.domain.errors import FactoryError
from factory.domain.plan.upkeep import GRACE
from factory.domain.run import Worker
from factory.domain.text import shorten
from factory.host.nomad.api import Forbidden, Nomad, Unanswered
from factory.host.nomad.shapes import Allocation, File
from factory.runs.cluster import protocol
from factory.runs.cluster.placement import TASK, first_allocation
from factory.runs.cluster.protocol import LEASE, Greeting
from factory.runs.jobs import Report
from factory.runs.supervisor.ending import Halt, Stop

T = TypeVar("T")

MAX_RECORD = 16 << 20
"""Bytes."""

_QUIET = 2
"""Seconds without news after which Nomad is asked whether the worker is still there."""
_OUTBOX = f"{TASK}/local/{protocol.OUTBOX}"
# A stream that breaks looks like the end of the input, so a file gets its name only at its full size.
_PUT = f'cd "$NOMAD_TASK_DIR/{protocol.INBOX}" && cat >"$$" && [ "$(wc -c <"$$")" -eq "$2" ] && mv "$$" "$1"'


class Line:
    def __init__(self, nomad: Nomad, job: str, allocation: Allocation, stop: Stop) -> None:
        self.worker = Worker(allocation.node, allocation.node_name)
        self.files: dict[str, File] = {}
        """The worker's outbox, as last seen."""
        self._nomad, self._job, self._id, self._stop = nomad, job, allocation.id, stop
        self._opened = self._sent = self._seen = monotonic()
        self._greeted = self._delivered = False

    def greeting(self) -> Greeting:
        while not self.look().keys() & {protocol.GREETING, protocol.REPORT}:
            self._stop.check()
            self.pause()
        if protocol.GREETING not in self.files:
            raise FactoryError(self.record(protocol.REPORT, Report).detail)
        theirs, ours = self.record(protocol.GREETING, Greeting), protocol.release()
        if theirs.release != ours:
            raise FactoryError(f"It has Factory {theirs.release}, and the coordinator {ours}. Install the same there.")
        self._greeted = True
        return theirs

    def look(self) -> dict[str, File]:
        """Whoever waits for the worker calls this often: it also renews the worker's lease."""
        before = self.files
        listing = self._patiently(lambda: self._nomad.get(f"client/fs/ls/{self._id}", list[File], path=_OUTBOX))
        self.files = {file.name: file for file in listing}
        if self.files != before:
            self._seen = monotonic()
        elif monotonic() - self._seen > _QUIET:
            self._require_alive()
            self._seen = monotonic()
        self._renew_lease()
        return self.files

    def pause(self) -> None:
        """Between two looks. The longer a run has taken, the less a moment more matters."""
        sleep(min(0.05 + (monotonic() - self._opened) / 20, 0.5))

    def put(self, name: str, content: IO[bytes] | bytes) -> None:
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        size = file.seek(0, io.SEEK_END)

        def send() -> None:
            file.seek(0)
            self._nomad.execute(self._id, TASK, ["sh", "-c", _PUT, "put", name, str(size)], file)

        self._patiently(send)
        self._sent, self._delivered = monotonic(), True

    def read(self, name: str, offset: int, size: int) -> bytes:
        """Fewer bytes if the file ends first, or if the stream broke."""

        def fetch() -> bytes:
            data = bytearray()
            where = {"path": f"{_OUTBOX}/{name}", "offset": str(offset), "limit": str(size)}
            for chunk in self._nomad.stream(f"client/fs/readat/{self._id}", **where):
                data += chunk
                if len(data) > size:
                    break
            return bytes(data[:size])

        return self._patiently(fetch)

    def whole(self, name: str, limit: int) -> Iterator[bytes]:
        """A file that no longer changes, piece by piece."""
        offset, size = 0, self.files[name].size
        if size > limit:
            raise FactoryError(f"Its {name} is over {limit >> 20} MB.")
        while offset < size:
            if not (piece := self.read(name, offset, min(size - offset, MAX_RECORD))):
                raise FactoryError(f"Its {name} is shorter than it said.")
            offset += len(piece)
            self._renew_lease()
            yield piece

    def record(self, name: str, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(b"".join(self.whole(name, MAX_RECORD)), type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as flaw:
            raise FactoryError(f"Its {name} is not valid ({flaw}). Install this version of Factory there.") from None

    def ask_to_stop(self) -> None:
        body = {"Task": TASK, "Signal": "SIGTERM"}
        self._patiently(lambda: self._nomad.post(f"client/allocation/{self._id}/signal", body))

    def _renew_lease(self) -> None:
        if monotonic() - self._sent > LEASE / 6:
            self.put(protocol.PULSE, b"")

    def _patiently(self, request: Callable[[], T]) -> T:
        since = None
        while True:
            try:
                return request()
            except Unanswered as error:
                if isinstance(error, Forbidden) and not self._delivered:
                    raise  # No work is under way that waiting could save.
                since = since or monotonic()
                self._require_alive()
                # Even a sound worker fails a listing now and then, and a run that is stopped has work to hand over.
                if not self._greeted or monotonic() - since > GRACE / 2:
                    self._stop.check()
                if monotonic() - since > LEASE:
                    raise Halt("lost", f"It could not be reached for {LEASE} s. {error}") from error
                self.pause()

    def _require_alive(self) -> None:
        with suppress(Unanswered):
            allocation = first_allocation(self._nomad, self._job)
            if not allocation or allocation.client_status in ("lost", "unknown"):
                raise Halt("lost", "Nomad lost the worker, or the job was removed.")
            if allocation.client_status in ("complete", "failed"):
                detail = f"`factory-worker` ended without a report: {self._last_words(allocation).rstrip('.')}."
                raise Halt("lost" if self._greeted else "fault", detail)

    def _last_words(self, allocation: Allocation) -> str:
        events = chain.from_iterable(state.events or () for state in (allocation.task_states or {}).values())
        said = [event.display_message for event in events if event.type in ("Driver Failure", "Terminated")]
        with suppress(Unanswered):
            end = {"task": TASK, "type": "stderr", "origin": "end", "offset": "500", "plain": "true"}
            said.append(next(self._nomad.stream(f"client/fs/logs/{self._id}", **end), b"").decode(errors="replace"))
        return shorten(" ".join(" ".join(said).split()), 1000)
