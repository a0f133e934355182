import subprocess
import sys

import pytest

from factory.domain.errors import FactoryError
from factory.domain.text import plain, shorten
from factory.host import secrets
from factory.host.secrets import redact, scan

BODY = "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Ry0Ps" * 4
TOKENS = [
    "AKIA" + BODY[:16].upper(),
    "AccountKey=" + BODY[:88],
    "ghp_" + BODY[:36],
    "github_pat_" + BODY[:22] + "_" + BODY[:59],
    "glpat-" + BODY[:20],
    "pypi-" + "AgEIcHlwaS5vcmc" + BODY[:80],
    "SG." + BODY[:22] + "." + BODY[:43],
    "xoxb-" + "1234-5678-" + BODY[:24],
    "sq0csp-" + BODY[:43],
    "sk_live_" + BODY[:99],
    "sk-ant-" + "api03-" + BODY[:95],
    "sk-proj-" + BODY[:74] + "T3BlbkFJ" + BODY[:74],
    "AIza" + "Sy" + BODY[:33],
    "npm_" + BODY[:36],
]
HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:6])
def test_a_token_is_redacted_whole_and_found_despite_a_pragma(token):
    line = f'key = "{token}"  # pragma: allowlist secret'
    assert redact(line, []) == 'key = "[redacted]"  # pragma: allowlist secret'
    (found,) = scan([("a.py", 7, line)], [])
    assert (found.path, found.line) == ("a.py", 7)
    assert BODY[:8] not in repr(found)


def test_credentials_in_use_are_found_whatever_their_shape_and_even_when_they_overlap():
    known = ["correct.horse", "horse+battery", "", "on"]
    assert redact("on correct.horse+battery on", known) == "on [redacted] on"
    assert [found.kind for found in scan([("a", 1, "correct.horse")], known)] == ["A credential in use"]


@pytest.mark.parametrize("newline", ["\n", "\\n", "\n  12\t"])
def test_a_private_key_is_redacted_with_its_body(newline):
    key = newline.join([HEADER, BODY[:64], BODY[:64], "q7Zk==", "-----END RSA PRIVATE KEY-----"])
    assert redact(f"before {key} after", []) == "before -----[redacted]----- after"


@pytest.mark.parametrize(
    "line",
    [
        'password = "hunter2"',
        f'"integrity": "sha512-{BODY[:86]}=="',
        "commit 6e64f8f0a1b2c3d4e5f60718293a4b5c6d7e8f90",
        "postgres://user:password@localhost/test",
        "export ANTHROPIC_API_KEY=sk-ant-... npm_config_cache=/tmp aws s3 ls",
    ],
)
def test_ordinary_code_raises_no_alarm(line):
    assert scan([("a", 1, line)], []) == ()


def test_clearing_one_false_alarm_clears_no_other_secret():
    def fingerprint(path, start, *lines):
        return scan([(path, start + n, line) for n, line in enumerate(lines)], [])[0].fingerprint

    token = "ghp_" + BODY[:36]
    assert fingerprint("a", 1, token) == fingerprint("a", 9, f"moved = {token}")
    assert fingerprint("a", 1, token) != fingerprint("b", 1, token)
    assert fingerprint("a", 1, token) != fingerprint("a", 1, "ghp_" + BODY[1:37])
    assert fingerprint("a", 1, HEADER, BODY[:64]) != fingerprint("a", 1, HEADER, BODY[1:65])


def test_a_scanner_that_does_not_load_is_an_error_and_not_a_clean_scan(monkeypatch):
    secrets._load.cache_clear()
    monkeypatch.setitem(sys.modules, "detect_secrets.plugins.github_token", None)
    with pytest.raises(FactoryError, match="scanner does not load"):
        scan([("a", 1, "ghp_" + BODY[:36])], [])


def test_an_ordinary_diff_is_scanned_without_importing_the_library():
    code = "import sys, factory.host.secrets as s; s.scan([('a', 1, 'x')], []); print('detect_secrets' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m\r\n\tok é", "red\n\tok é"),
        ("a\x1b]52;c;aGk=\x07b\x1b]8;;http://x\x1b\\c", "abc"),
        ("a\x9b2Jb\x08\x00\x1bc\x1b", "ab"),
        ("a\u202eb\u2066c\ud800", "abc"),
    ],
)
def test_plain_text_keeps_only_what_a_terminal_would_show(text, shown):
    assert plain(text) == shown


def test_a_shortened_text_keeps_both_ends_and_says_what_is_missing():
    assert shorten("a" * 500 + "b" * 500, 50) == "aaaaa [990 characters cut] bbbbb"
