"""What an agent was told, said and did, in words that no runtime owns."""

from typing import Literal

from factory.domain.record import Record

Kind = Literal["prompt", "message", "say", "call", "output", "denial", "notice"]
"""prompt: the factory's words. message: the owner's, in mid-run. say: the agent's. call, output: a tool's use and its
answer. denial: the guard's reason. notice: the runtime's own news, such as a retry.
"""


class Entry(Record, frozen=True):
    kind: Kind
    text: str
    tool: str | None = None
