"""Finding credentials: to blank them in what is stored, and to stop them in what would land.

Only shapes that a provider gives its tokens are looked for. Entropy and keyword detectors cry wolf at every lock file.
The patterns are used bare, so detect-secrets' pragmas, filters and verification calls never come into play.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import chain, pairwise

from factory.domain.change import Secret
from factory.domain.errors import FactoryError

REDACTED = "[redacted]"
SHORTEST = 8
"""A shorter value is a placeholder or a setting, and would match ordinary text."""

_PRIVATE_KEY = "Private Key"

# A detector is loaded only for text that holds one of its hints, as importing detect-secrets takes 70 ms.
_DETECTORS = {
    "aws.AWSKeyDetector": ("AKIA", "ASIA", "ABIA", "ACCA", "A3T", "aws", "AWS", "Aws"),
    "azure_storage_key.AzureStorageKeyDetector": ("AccountKey=",),
    "github_token.GitHubTokenDetector": ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"),
    "gitlab_token.GitLabTokenDetector": (
        *("glpat-", "gldt-", "glft-", "glsoat-", "glrt-", "glcbt-", "glimt-", "glptt-", "glagent-", "gloas-"),
        "GR1348941",
    ),
    "private_key.PrivateKeyDetector": ("PRIVATE KEY", "PuTTY-User-Key"),
    "pypi_token.PypiTokenDetector": ("pypi-AgE",),
    "sendgrid.SendGridDetector": ("SG.",),
    "slack.SlackDetector": ("xox", "hooks.slack.com"),
    "square_oauth.SquareOAuthDetector": ("sq0csp-",),
    "stripe.StripeDetector": ("k_live_",),
}

# What detect-secrets lacks, or matches in quadratic time: kind, hint, pattern.
_SHAPES = (
    ("Anthropic Key", "sk-ant-", r"sk-ant-[a-z]{3,8}\d\d-[\w-]{32,}"),
    ("OpenAI Key", "T3BlbkFJ", r"sk-[\w-]{20,200}T3BlbkFJ[\w-]{20,}"),
    ("GitHub Token", "github_pat_", r"github_pat_[A-Za-z0-9]{22}_[A-Za-z0-9]{59}"),
    ("Google API Key", "AIza", r"AIzaSy[\w-]{33}"),
    ("npm Token", "npm_", r"npm_[A-Za-z0-9]{36}"),
)

_REST_OF_TOKEN = re.compile(r"[\w-]*")
# Armour, headers, line breaks (escaped ones too), line numbers and base64, up to the last long run of base64.
_REST_OF_KEY = re.compile(r"(?s:.{0,200}?[A-Za-z0-9+/]{40,}=*)*(?s:.{0,120}?-----END [A-Z0-9 ]+)?")


def redact(text: str, known: Sequence[str]) -> str:
    """Blank the `known` credentials, and whatever has the shape of one."""
    kept, position = [], 0
    for start, end, _ in sorted(_find(text, known)):
        if start >= position:
            kept += [text[position:start], REDACTED]
        position = max(position, end)
    return "".join([*kept, text[position:]])


def scan(lines: Iterable[tuple[str, int, str]], known: Sequence[str]) -> tuple[Secret, ...]:
    """Find credentials in (path, line number, text). A fingerprint outlasts a move within its file, and no more."""
    found = []
    for (path, number, text), (_, _, following) in pairwise(chain(lines, [("", 0, "")])):
        for start, end, kind in _find(text, known):
            # Every private key opens with the same line: only the next tells one from another.
            value = text[start:end] + (following if kind == _PRIVATE_KEY else "")
            fingerprint = hashlib.sha256(ascii((path, value)).encode()).hexdigest()[:12]
            found.append(Secret(path, number, kind, fingerprint))
    return tuple(dict.fromkeys(found))


def _find(text: str, known: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    for value in known:
        if len(value) >= SHORTEST and value in text:
            yield from ((*match.span(), "A credential in use") for match in re.finditer(re.escape(value), text))
    for kind, pattern in _patterns_for(text):
        rest = _REST_OF_KEY if kind == _PRIVATE_KEY else _REST_OF_TOKEN
        end = 0
        while match := pattern.search(text, end):
            end = (rest.match(text, match.end()) or match).end()
            yield match.start(), end, kind


def _patterns_for(text: str) -> Iterator[tuple[str, re.Pattern[str]]]:
    if not _any_hint().search(text):
        return
    for detector, hints in _DETECTORS.items():
        if any(hint in text for hint in hints):
            yield from _load(detector)
    yield from ((kind, re.compile(pattern)) for kind, hint, pattern in _SHAPES if hint in text)


@cache
def _any_hint() -> re.Pattern[str]:
    hints = [*chain.from_iterable(_DETECTORS.values()), *(hint for _, hint, _ in _SHAPES)]
    return re.compile("|".join(map(re.escape, hints)))


@cache
def _load(detector: str) -> tuple[tuple[str, re.Pattern[str]], ...]:
    module, name = detector.split(".")
    try:
        plugin = getattr(import_module(f"detect_secrets.plugins.{module}"), name)
    except (ImportError, AttributeError) as error:
        raise FactoryError(f"The secret scanner does not load ({error}). Reinstall the factory.") from error
    return tuple((plugin.secret_type, pattern) for pattern in plugin.denylist)
