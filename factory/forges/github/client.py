"""Calling GitHub's API with good manners: conditionally, page by page, one write at a time, and within its limits."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from operator import attrgetter
from time import sleep
from typing import Any, TypeVar

import httpx2
import msgspec
from ghapi.core import APIError, GhApi

from factory.domain.errors import FactoryError
from factory.domain.text import plain, shorten
from factory.forges.github.access import Access
from factory.forges.github.memory import Memory
from factory.host.secrets import redact

T = TypeVar("T")

VERSION = "2022-11-28"
PAGE, MAX_PAGES = 100, 50
TIMEOUT = 30
WRITE_GAP = 1
MAX_NAP = 120
"""A longer wait for a rate limit ends the run, so that the owner is told why nothing moves."""
MAX_TRIES = 3
_USED_UP = "GitHub's rate limit for this token is used up. Work goes on when it resets."


class Rejected(FactoryError):
    """GitHub understood, and said no. Unlike an outage, a limit or a bad token, it concerns only this request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Forbidden(FactoryError):
    """The token lacks a permission."""


@lru_cache(maxsize=4)
def _connect(url: str, owner: str, name: str, token: str) -> Any:
    """Left to authenticate itself, ghapi would prefer GITHUB_JWT_TOKEN to the token that it is given."""
    api = GhApi(owner, name, gh_host=url, authenticate=False, sync=True)  # type: ignore[no-untyped-call]
    api.transport.client = httpx2.Client(timeout=TIMEOUT, follow_redirects=True)
    api.headers |= {
        "Accept": "application/vnd.github+json",
        "Authorization": f"Bearer {token}",
        "User-Agent": "gated-factory",
        "X-GitHub-Api-Version": VERSION,
    }
    return api


class Client:
    def __init__(self, access: Access, memory: Memory, clock: Callable[[], float]) -> None:
        if not access.token:
            raise FactoryError(f"There is no token for {access.host}. {access.how_to_sign_in}")
        self.access, self.memory, self.clock = access, memory, clock
        self._api = _connect(access.api, access.owner, access.name, access.token)

    def get(self, operation: str, shape: type[T], within: str = "", **params: object) -> T:
        """`within` names the field that holds what is wanted."""
        key = f"{self.access.api} {self.access.slug} {operation} {shape} {sorted(params.items())}"
        known = self.memory.answers.pop(key, None)
        response = self._call(operation, headers_={"If-None-Match": known[0]} if known else {}, **params)
        if known and response.status_code == 304:
            self.memory.answers[key] = known
            return msgspec.convert(known[1], shape)
        value = _parse(response, shape, operation, within)
        if etag := response.headers.get("etag"):
            self.memory.answers[key] = etag, msgspec.to_builtins(value)
        return value

    def pages(self, operation: str, shape: type[list[T]], within: str = "", **params: object) -> list[T]:
        """Up to the first page that is not full: a full one can keep its ETag when it gains a successor."""
        found: list[T] = []
        for page in range(1, MAX_PAGES + 1):
            found += (items := self.get(operation, shape, within, per_page=PAGE, page=page, **params))
            if len(items) < PAGE:
                return found
        raise Rejected(0, f"GitHub's {operation} has over {PAGE * MAX_PAGES:,} entries, which is too many to read.")

    def write(self, operation: str, shape: type[T], **params: object) -> T:
        """Not repeated after an outage, which may have lost only the answer: the caller looks before trying again."""
        return _parse(self._write(lambda: self._call(operation, **params)), shape, operation)

    def mutate(self, query: str, **variables: str) -> None:
        """GraphQL, for the one thing that REST cannot do."""
        url, body = self.access.api.removesuffix("/v3") + "/graphql", {"query": query, "variables": variables}
        request = self._api.transport.request
        response = self._write(lambda: self._send("graphql", lambda: request("POST", url, json=body, raw=True)))
        if errors := _parse(response, dict[str, Any], "graphql").get("errors"):
            kind, said = errors[0].get("type"), f"GitHub refused: {self._quote(str(errors[0].get('message')))}"
            if kind in ("FORBIDDEN", "INSUFFICIENT_SCOPES"):
                raise Forbidden(f"{said}. Give the token Contents and Pull requests: write on {self.access.slug}.")
            raise Rejected(422, said)

    def tail(self, path: str, size: int) -> str:
        """The end of a download. httpx drops the token when it is redirected to another host."""
        end, url = b"", f"{self.access.api}/repos/{self.access.slug}/{path}"
        try:
            with self._api.transport.client.stream("GET", url, headers=self._api.headers) as response:
                if not response.is_success:
                    return f"(Its log cannot be read: HTTP {response.status_code}. The token needs Actions: read.)"
                for chunk in response.iter_bytes():
                    end = (end + chunk)[-size:]
        except httpx2.HTTPError as error:
            return f"(Its log cannot be read: {type(error).__name__}.)"
        return end.decode(errors="replace")

    def _write(self, send: Callable[[], httpx2.Response]) -> httpx2.Response:
        sleep(min(WRITE_GAP, max(0, self.memory.wrote + WRITE_GAP - self.clock())))
        try:
            return send()
        finally:
            self.memory.wrote = self.clock()

    def _call(self, operation: str, **params: object) -> httpx2.Response:
        return self._send(operation, lambda: attrgetter(operation)(self._api)(raw_=True, **params))

    def _send(self, operation: str, request: Callable[[], httpx2.Response]) -> httpx2.Response:
        for tries in count():
            wait = self.memory.not_before - self.clock()
            if wait > MAX_NAP or tries == MAX_TRIES:
                raise FactoryError(_USED_UP)
            sleep(max(0, wait))
            if not self._is_limited(response := self._attempt(request)):
                break
        if response.is_success or response.status_code == 304:
            return response
        raise self._failure(operation, response)

    def _attempt(self, request: Callable[[], httpx2.Response]) -> httpx2.Response:
        try:
            return request()
        except (APIError, httpx2.HTTPError) as error:
            if isinstance(response := getattr(error, "response", None), httpx2.Response):
                return response
            raise FactoryError(f"{self.access.api} does not answer. The factory keeps trying.") from None

    def _is_limited(self, response: httpx2.Response) -> bool:
        """Notes how long to stay away: for `retry-after`, else until the reset, else a minute that doubles."""
        memory, headers, status = self.memory, response.headers, response.status_code
        after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
        spent = headers.get("x-ratelimit-remaining") == "0" and reset.isdigit()
        refused = status == 429 or (status == 403 and bool(after or spent or "rate limit" in response.text.lower()))
        if status == 200 and response.url.path.endswith("/graphql"):  # It may refuse with a 200.
            refused = bool(re.search(r"rate[ _]limit", response.text, re.IGNORECASE))
        if refused and after.isdigit():
            memory.not_before = self.clock() + int(after)
        elif spent:
            memory.not_before = min(int(reset) + 1, self.clock() + 3600)
        elif refused:
            memory.not_before = self.clock() + 60 * 2 ** min(memory.limited, 6)
        memory.limited = memory.limited + 1 if refused else 0
        return refused

    def _failure(self, operation: str, response: httpx2.Response) -> FactoryError:
        """The same cause gives the same words, so that the owner hears of it once."""
        status = response.status_code
        if status >= 500:
            return FactoryError(f"{self.access.api} is having an outage. The factory keeps trying.")
        if status == 401:
            return FactoryError(f"{self.access.host} does not accept the token. {self.access.how_to_sign_in}")
        said = self._quote(_complaint(response))
        if status == 403 and operation.startswith("checks.") and "personal access token" in said:
            return Forbidden("A fine-grained token cannot read check runs here. Use a classic one with `repo`.")
        if status == 403:
            needed = self._quote(response.headers.get("x-accepted-github-permissions", "")) or "access"
            return Forbidden(f"GitHub forbids {operation} ({said}). Give the token {needed} on {self.access.slug}.")
        return Rejected(status, f"GitHub refused {operation} with {status}: {said}")

    def _quote(self, text: str) -> str:
        return shorten(redact(" ".join(plain(text).split()), [self.access.token or ""]), 400)


def _complaint(response: httpx2.Response) -> str:
    try:
        body = response.json()
        details = [each.get("message", "") if isinstance(each, dict) else each for each in body.get("errors", ())]
        return " ".join([body["message"], *details])
    except (ValueError, LookupError, TypeError, AttributeError):
        return response.reason_phrase


def _parse(response: httpx2.Response, shape: type[T], operation: str, within: str = "") -> T:
    try:
        return msgspec.convert(response.json()[within] if within else response.json(), shape)
    except (ValueError, LookupError, TypeError, msgspec.ValidationError):
        raise FactoryError(f"The answer to {operation} is not GitHub's. Check the project's `github_api`.") from None
