"""Counts what a conversation uses, once, as it goes."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from factory.domain.usage import Usage
from factory.runtimes import costs
from factory.runtimes.refusals import Refusal

_STREAMED = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_SETTLED = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Meter:
    """Tokens are reported from the model's stream, so that a run that is killed has already told what it used.

    A result then adds the dollars, and the tokens of requests that are not streamed to us, such as compaction.
    The proxy also hears the requests that the agent's commands make, so the higher of the two counts stands.
    """

    def __init__(self, report: Callable[[Usage], None]) -> None:
        self.total = Usage()
        self._report = report
        self._told = self._heard = Usage()
        self._message = [0, 0, 0, 0]
        self._unsettled = [0, 0, 0, 0]

    def stream(self, event: dict[str, Any]) -> None:
        """Within one message, the API's counts are running totals."""
        if event["type"] == "message_start":
            self._message = [0, 0, 0, 0]
            event = event["message"]
        if usage := event.get("usage"):
            more = _growth(self._message, [usage.get(key) or 0 for key in _STREAMED])
            self._message = _sum(self._message, more)
            self._unsettled = _sum(self._unsettled, more)
            self._add(more, None)

    def settle(self, result: dict[str, Any]) -> None:
        """`total_cost_usd` and `modelUsage` would not do: they include the turns before a resume."""
        if models := result.get("model_usage_since_last_result", {}).values():
            more = _growth(self._unsettled, [sum(model[key] for model in models) for key in _SETTLED])
            self._unsettled = [0, 0, 0, 0]
            self._add(more, sum(model["costUSD"] for model in models))

    def overhear(self, news: Usage | Refusal) -> None:
        """Claude Code tells of refusals itself."""
        if isinstance(news, Usage):
            self._heard += news
            self._raise_to(self._heard, None)

    def _add(self, tokens: list[int], usd: float | None) -> None:
        self._told += Usage(tokens[0], tokens[1], tokens[2], tokens[3])
        self._raise_to(self._told, usd)

    def _raise_to(self, count: Usage, usd: float | None) -> None:
        usage = replace(costs.growth(self.total, count), usd=usd)
        self.total += usage
        self._report(usage)


def _growth(before: list[int], after: list[int]) -> list[int]:
    return [max(new - old, 0) for old, new in zip(before, after, strict=True)]


def _sum(these: list[int], those: list[int]) -> list[int]:
    return [this + that for this, that in zip(these, those, strict=True)]
