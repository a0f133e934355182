"""Tokens as providers count them, and dollars at the owner's prices."""

from typing import Any

from msgspec.structs import astuple, replace

from factory.domain.config import Price
from factory.domain.usage import Usage


def priced(usage: Usage, price: Price | None) -> Usage:
    """Without a price the cost stays unknown. A cached token with no price of its own costs as much as any input."""
    usage = usage.bounded()
    if price is None or usage.usd is not None:
        return usage
    read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
    total = usage.input * price.input + usage.output * price.output + usage.cache_read * read
    return replace(usage, usd=(total + usage.cache_write * write) / 1e6)


def stated(event: dict[str, Any]) -> Usage:
    """The running totals in one event of a model's answer. Only Anthropic leaves cached tokens out of its input."""
    match event.get("message") or event.get("response") or event:
        case {"usageMetadata": dict(counts)}:
            output = _count(counts, "candidatesTokenCount") + _count(counts, "thoughtsTokenCount")
            cached = _count(counts, "cachedContentTokenCount")
            return Usage(_count(counts, "promptTokenCount") - cached, output, cached)
        case {"usage": dict(counts)}:
            details = counts.get("input_tokens_details") or counts.get("prompt_tokens_details") or {}
            read, written = _count(details, "cached_tokens"), _count(details, "cache_write_tokens")
            return Usage(
                _count(counts, "input_tokens", "prompt_tokens") - read - written,
                _count(counts, "output_tokens", "completion_tokens"),
                read or _count(counts, "cache_read_input_tokens"),
                written or _count(counts, "cache_creation_input_tokens"),
            )
    return Usage()


def growth(before: Usage, after: Usage) -> Usage:
    more = [max(new - old, 0) for old, new in zip(astuple(before)[:4], astuple(after)[:4], strict=True)]
    return Usage(*more)


def _count(counts: dict[str, Any], *names: str) -> int:
    return next((counts[name] for name in names if isinstance(counts.get(name), int)), 0)
