"""Any program as an agent: it reads a packet on stdin and prints its result as the last line of stdout."""

import asyncio
import time
from typing import Annotated, Any, Literal

import msgspec

from factory.domain.config import Price, RuntimeConfig
from factory.domain.record import Record
from factory.domain.spans import DAY
from factory.domain.text import shorten
from factory.domain.transcript import Entry
from factory.domain.usage import Usage
from factory.host.sandbox import Box, ModelEndpoint
from factory.runtimes import costs, installation, keys
from factory.runtimes.base import Needs, Observer, Reply, RuntimeFailure, Turn
from factory.runtimes.process import started

MAX_RESULT = 2**20
"""Bytes in the last line."""
MAX_RECORDED = 2**20
"""Bytes of output that reach the transcript."""


class Unavailable(Record, frozen=True):
    """Printed in place of a result when the program's model cannot be had."""

    unavailable: Literal["limit", "login", "outage"]
    reason: str = "it gave no reason"
    retry_after: Annotated[float, msgspec.Meta(gt=0, le=31 * DAY)] | None = None


class _Figures(Record, frozen=True):
    """A `Usage` as a program may write it, in which `1e30` is a number too."""

    input: int | float = 0
    output: int | float = 0
    cache_read: int | float = 0
    cache_write: int | float = 0
    usd: int | float | None = None


class Command:
    def __init__(self, config: RuntimeConfig) -> None:
        self._config = config

    def needs(self, turn: Turn) -> Needs:
        config, key = self._config, keys.find(self._config)
        return Needs(
            readable=installation.readable(config.command),
            env=installation.variables(config.env),
            model=ModelEndpoint(config.base_url, key) if config.base_url else None,
        )

    async def converse(self, turn: Turn, box: Box, observer: Observer) -> Reply:
        """A program remembers nothing, so each turn is sent in full."""
        observer.record(Entry("prompt", turn.whole_text))
        async with started(box, self._config.command) as process:
            process.on_output = observer.stirred
            process.stdin.write(self._document(turn, box))  # Never drained: the program need not read it.
            process.stdin.close()
            result = _result(await _last_line(process.stdout, observer))
            if result and "usage" in result:
                price = self._config.prices.get(turn.model_among(self._config.models) or "")
                _count(result.pop("usage"), price, observer)
            if result and "unavailable" in result:
                raise _unavailable(result)
            if await process.wait():
                raise await process.fault(self._config.command[0])
        return Reply(result)

    def _document(self, turn: Turn, box: Box) -> bytes:
        packet = turn.packet
        document = {
            "role": packet.role,
            "run": packet.run,
            "goal": packet.goal,
            "task": packet.task,
            "prompt": f"{packet.instructions}\n\n{turn.whole_text}",
            "schema": packet.schema,
            "model": turn.model_among(self._config.models),
            "model_url": box.model_url,
        }
        return msgspec.json.encode(document) + b"\n"


async def _last_line(stdout: asyncio.StreamReader, observer: Observer) -> bytes:
    """Records whole lines as they come. Past the limit, a count each second shows that the program is alive."""
    tail, unrecorded, size, noticed = bytearray(), b"", 0, 0.0
    while chunk := await stdout.read(2**16):
        size += len(chunk)
        tail += chunk
        del tail[: -2 * MAX_RESULT]
        if size <= MAX_RECORDED:
            lines, _, unrecorded = (unrecorded + chunk).rpartition(b"\n")
            _record(lines, observer)
        elif time.monotonic() - noticed >= 1:
            observer.record(Entry("notice", f"{size} bytes of output so far. Only the start is kept."))
            unrecorded, noticed = b"", time.monotonic()
    _record(unrecorded, observer)
    _, newline, line = bytes(tail).rstrip().rpartition(b"\n")
    is_whole = newline or size == len(tail)
    return line if is_whole and len(line) <= MAX_RESULT else b""


def _record(lines: bytes, observer: Observer) -> None:
    if lines:
        observer.record(Entry("say", lines.decode(errors="replace")))


def _result(line: bytes) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _unavailable(line: dict[str, Any]) -> RuntimeFailure:
    try:
        report = msgspec.convert(line, Unavailable)
    except msgspec.ValidationError as error:
        return RuntimeFailure("fault", f"The agent's `unavailable` line is wrong ({error}). See docs/runtimes.md.")
    message = f"The agent's model is unavailable ({shorten(' '.join(report.reason.split()), 500)})."
    return RuntimeFailure(report.unavailable, message, report.retry_after and time.time() + report.retry_after)


def _count(reported: object, price: Price | None, observer: Observer) -> None:
    try:
        usage = Usage(*msgspec.structs.astuple(msgspec.convert(reported, _Figures)))
    except msgspec.ValidationError as error:
        observer.record(Entry("notice", f"The result's `usage` was not counted: {error}."))
    else:
        observer.spent(costs.priced(usage, price))
