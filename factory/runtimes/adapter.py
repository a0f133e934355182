"""What the adapters of Codex, Cursor and ACP share. Each adds `talk`: how to start its CLI and read what it says."""

import json
import re
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, Literal

from factory.assets import ASSETS
from factory.domain.config import RuntimeConfig
from factory.domain.transcript import Entry
from factory.guard import service
from factory.host.sandbox import Box, ModelEndpoint
from factory.runtimes import installation, keys, requirements
from factory.runtimes.base import Needs, Observer, Reply, RuntimeFailure, Turn
from factory.runtimes.failure import overspent
from factory.runtimes.process import AgentProcess, json_object
from factory.runtimes.tap import Tap
from factory.runtimes.watch import Watch

HOOK = ASSETS / "hooks" / "guard.py"
HOOK_SECONDS = 30
MAX_OBJECTS = 100
"""Places in an agent's last words where a result is looked for."""

BRIEFING = """\
You work unattended in {checkout}: nobody answers questions. A denied call says what to do instead.

{instructions}

Your last message is your result: one JSON object that fits this schema, and nothing else.
{schema}"""


class Adapter(ABC):
    def __init__(self, config: RuntimeConfig) -> None:
        self.config = config
        self.command = requirements.command(config)
        self._tap = Tap()

    @abstractmethod
    async def talk(self, turn: Turn, box: Box, watch: Watch) -> Reply:
        """`turn.model` is a model's name here, or None for the CLI's own default."""

    def needs(self, turn: Turn) -> Needs:
        requirements.check(self.config)
        url = requirements.api(self.config)
        return Needs(
            readable=(*installation.readable(self.command), HOOK),
            env=installation.variables(self.config.env),
            model=ModelEndpoint(url, keys.find(self.config), self._tap) if url else None,
        )

    async def converse(self, turn: Turn, box: Box, observer: Observer) -> Reply:
        if turn.plugins or turn.mcp_servers:
            observer.record(Entry("notice", "The role's plugins and MCP servers are offered only to Claude Code."))
        turn = turn._replace(model=turn.named_model(self.config.models))
        kind: Literal["prompt", "message"] = "prompt"
        while not turn.allowance.exhausted:
            text = turn.text if turn.session else turn.whole_text
            observer.record(Entry(kind, text))
            watch = Watch(turn, observer, self.config.prices.get(turn.model or ""), keys.variable(self.config))
            self._tap.listen(watch.hear)
            try:
                reply = await watch.over(self.talk(turn._replace(text=text), box, watch))
            except RuntimeFailure as failure:
                if not turn.session or watch.began or failure.ending != "fault":
                    raise
                observer.record(Entry("notice", f"Starting a new conversation. {failure}"))
                kind, turn = "prompt", turn._replace(session=None, text="\n\n".join([turn.text, *watch.messages]))
                continue
            if not watch.messages:
                return reply
            text = "\n\n".join(watch.messages)
            kind, turn = "message", turn._replace(session=reply.session, text=text, allowance=watch.left)
        raise overspent()


def briefing(turn: Turn, box: Box) -> str:
    packet = turn.packet
    return BRIEFING.format(checkout=box.checkout, instructions=packet.instructions, schema=json.dumps(packet.schema))


def result_in(words: str) -> dict[str, Any] | None:
    """The object that ends an agent's words. One that it quotes on the way is no result."""
    words = words.rstrip().removesuffix("```")
    starts = [found.start(1) for found in re.finditer(r"(?:^|```json *)(\{)", words, re.MULTILINE)]
    for start in starts[-MAX_OBJECTS:]:
        if (result := json_object(words[start:])) is not None:
            return result
    return None


@asynccontextmanager
async def hook(box: Box, permit: service.Permit) -> AsyncIterator[str]:
    """A shell command that puts a hook's input to `permit`. It exits 0, or 2 with the reason on stderr."""
    host, inside = box.socket("guard")
    async with service.serve(host, permit):
        yield shlex.join(python(str(HOOK), str(inside)))


def python(*arguments: str) -> Sequence[str]:
    return [sys.executable, "-I", "-S", *arguments]


async def events(process: AgentProcess, prompt: str) -> AsyncIterator[dict[str, Any]]:
    """Hands a headless CLI its prompt, and yields the lines of JSON that it prints."""
    process.stdin.write(prompt.encode(errors="replace"))
    process.stdin.close()
    async for line in process.lines():
        if event := json_object(line):
            yield event
