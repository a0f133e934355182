"""Answers hooks/guard.py over a Unix socket, so that CLIs which call an executable meet the same policy.

The hook sends its input as it came and closes its sending side. The answer is `allow`, or `deny`, a space and a reason.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from factory.domain.record import Record
from factory.guard.policy import Decision, ToolCall

MAX_REQUEST = 16 * 2**20
PATIENCE = 20  # seconds for which a hook may keep its request open

Permit = Callable[[ToolCall], Decision]


class HookInput(Record, frozen=True):
    """The part of a PreToolUse hook's input that Claude Code and Codex share."""

    tool_name: str
    tool_input: dict[str, Any]
    cwd: str | None = None


@asynccontextmanager
async def serve(socket_path: Path, permit: Permit) -> AsyncIterator[None]:
    server = await asyncio.start_unix_server(partial(_answer, permit), socket_path)
    try:
        yield
    finally:
        server.close()
        socket_path.unlink(missing_ok=True)


async def _answer(permit: Permit, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(ConnectionError, TimeoutError):
        async with asyncio.timeout(PATIENCE):
            request = bytearray()
            while len(request) <= MAX_REQUEST and (chunk := await reader.read(2**16)):
                request += chunk
            decision = _decide(permit, request)
            writer.write(b"allow" if decision.allowed else f"deny {decision.reason}".encode())
            await writer.drain()


def _decide(permit: Permit, request: bytearray) -> Decision:
    if len(request) > MAX_REQUEST:
        return Decision(False, f"This call is larger than {MAX_REQUEST // 2**20} MiB. Split it up.")
    try:
        hook = msgspec.json.decode(request, type=HookInput)
        return permit(ToolCall(hook.tool_name, hook.tool_input, hook.cwd))
    except Exception as error:
        return Decision(False, f"The guard could not judge this call ({type(error).__name__}). Try it again.")
