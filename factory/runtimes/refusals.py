"""What a provider's refusal means for the run."""

import re
from typing import NamedTuple

from factory.domain.text import shorten
from factory.runtimes.failure import RuntimeFailure

_NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance)|credit balance|payment required", re.IGNORECASE)
_STATUS_IN_WORDS = {
    429: r"(usage|rate).limit|out of usage|too many requests|resource.exhausted",
    401: r"authentication|unauthenticated|unauthorized|not logged in|invalid api.key|api.key is invalid",
    503: r"overloaded|unavailable|server.error|api_error|ECONN|ETIMEDOUT|ENOTFOUND|connection (lost|failed|error)",
}


class Refusal(NamedTuple):
    status: int
    words: str
    retry_at: float | None = None

    @classmethod
    def in_words(cls, words: str) -> "Refusal":
        """For an error that comes with no HTTP status. One that is not recognised is taken to concern this request."""
        found = (status for status, signs in _STATUS_IN_WORDS.items() if re.search(signs, words, re.IGNORECASE))
        return cls(next(found, 400), words)

    def failure(self, key_variable: str | None) -> RuntimeFailure:
        words = shorten(" ".join(self.words.split()), 500)
        if self.status == 402 or _NO_CREDIT.search(self.words):
            return RuntimeFailure("login", f"The model's credit has run out ({words}). Add credit to the account.")
        if self.status == 401 or "API_KEY_INVALID" in self.words:  # Google says so with a 400.
            fix = f"Set {key_variable} to a valid one." if key_variable else "Name one with the runtime's `key_env`."
            return RuntimeFailure("login", f"The model's API wants another key ({words}). {fix}")
        if self.status == 429:
            message = f"The model's usage limit is reached ({words})."
            return RuntimeFailure("limit", message, self.retry_at)
        if self.status >= 500:
            advice = "If this lasts, check the network and the runtime's `base_url` in config.toml."
            return RuntimeFailure("outage", f"The model's API failed ({words}). {advice}")
        advice = "Check the runtime's `base_url` and models in config.toml."
        return RuntimeFailure("fault", f"The model's API refused the request ({words}). {advice}")
