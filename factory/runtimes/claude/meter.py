"""Counts what a conversation uses, once, as it goes."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from factory.domain.usage import Usage
from factory.runtimes import costs
from factory.runtimes.refusals import Refusal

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
        """The two counts: Claude Code's and the proxy's."""
        self._message = self._unsettled = Usage()
        """What the stream has told of the current message, and of all since the last result."""

    def stream(self, event: dict[str, Any]) -> None:
        """Within one message, the API's counts are running totals."""
        if event["type"] == "message_start":
            self._message = Usage()
        if (more := costs.growth(self._message, costs.stated(event))).tokens:
            self._message += more
            self._unsettled += more
            self._told += more
            self._raise_to(self._told)

    def settle(self, result: dict[str, Any]) -> None:
        """`total_cost_usd` and `modelUsage` would not do: they include the turns before a resume."""
        if models := result.get("model_usage_since_last_result", {}).values():
            settled = Usage(*(sum(model[key] for model in models) for key in _SETTLED))
            self._told += costs.growth(self._unsettled, settled)
            self._unsettled = Usage()
            self._raise_to(self._told, usd=sum(model["costUSD"] for model in models))

    def overhear(self, news: Usage | Refusal) -> None:
        """Claude Code tells of refusals itself."""
        if isinstance(news, Usage):
            self._heard += news
            self._raise_to(self._heard)

    def _raise_to(self, count: Usage, usd: float | None = None) -> None:
        usage = replace(costs.growth(self.total, count), usd=usd)
        self.total += usage
        self._report(usage)
