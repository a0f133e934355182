"""The ways in which a model's API refuses a request, or reports a subscription's usage, for scripts to give."""

from dataclasses import replace

from factory.demo.model import Reply, error

LIMITS = "anthropic-ratelimit-unified"


def with_window(reply: Reply, used: float, resets_at: float) -> Reply:
    """With a subscription's report of how much of its five-hour window is gone."""
    reset = str(int(resets_at))
    window = {
        f"{LIMITS}-status": "allowed" if reply.status == 200 else "rejected",
        f"{LIMITS}-representative-claim": "five_hour",
        f"{LIMITS}-reset": reset,
        f"{LIMITS}-5h-reset": reset,
        f"{LIMITS}-5h-utilization": str(used),
    }
    return replace(reply, headers={**reply.headers, **window})


def rate_limited(retry_after: int = 3600) -> Reply:
    return replace(error(429, "rate_limit_error", "Rate limited"), headers={"retry-after": str(retry_after)})


def subscription_limit(resets_at: float) -> Reply:
    return with_window(error(429, "rate_limit_error", "Usage limit reached"), 1, resets_at)


def unauthorized() -> Reply:
    return error(401, "authentication_error", "invalid x-api-key")


def low_credit() -> Reply:
    return error(400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API.")


def overloaded() -> Reply:
    return error(529, "overloaded_error", "Overloaded")
