"""What Claude Code's errors mean for the run. It reports an API's refusal as a "success" with a flag set."""

from factory.runtimes.claude.account import Key, Login
from factory.runtimes.failure import RuntimeFailure
from factory.runtimes.refusals import Refusal


class Unresumable(RuntimeFailure):
    """The conversation is gone, or the API no longer accepts it. A fresh one may work."""

    def __init__(self, message: str) -> None:
        super().__init__("fault", message)


def api_failure(kind: str | None, words: str, payer: Key | Login, resets_at: float | None) -> RuntimeFailure:
    match kind:
        case "rate_limit":
            message = f"Claude's usage limit is reached ({words})."
            return RuntimeFailure("limit", message, resets_at)
        case "billing_error":
            return RuntimeFailure("login", f"Claude's credit has run out ({words}). Add credit to the account.")
        case "authentication_failed" if isinstance(payer, Login) and payer.replaced:
            return RuntimeFailure("fault", "Claude's login was renewed during the run. The next run uses the new one.")
        case "authentication_failed":
            return RuntimeFailure("login", f"Claude refused the credential ({words}). {payer.remedy}")
    return Refusal(500 if kind == "server_error" else 400, words).failure(None)  # No connection is a server error too.
