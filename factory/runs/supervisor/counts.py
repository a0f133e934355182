"""How many tests a command says it ran, read from its output as that streams by."""

import re
from collections import Counter

from factory.domain.text import plain

_LONGEST_LINE = 1000
_N = r"\d{1,9}"
_OUTCOMES = (
    r"(?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?|rerun|tests? collected|subtests \w+)"
)

# Each alternative is one runner's line. The newline in front lets the search skip from line to line.
_LINE = re.compile(
    r"\n(?:"
    rf"(?:=+ )?(?P<pytest>no tests ran|{_N} {_OUTCOMES}(?:, {_N} [a-z ]+)*) in [\d.]+ ?s"
    rf"|Ran (?P<unittest>{_N}) tests? in [\d.]+s$"
    rf"|(?:OK|FAILED) \((?:\w+=\d+, )*skipped=(?P<unittest_skipped>{_N})"
    r"|(?P<unittest_passed>s*+\.[.sx]*+\n-{70}|\w++ \([\w.]+\) \.\.\. ok)$"
    r"|test result: \w+\. (?P<cargo>\d+ passed; \d+ failed);"
    r"|Tests: +(?P<jest>(?:\d+ \w+, )*\d+ total)$"
    r"| ++Tests  +(?P<vitest>no tests|\d+ [\w |]+ \(\d+\))$"
    rf"|  (?P<mocha>{_N}) (?:passing \(\d+\w+\)|failing)$"
    rf"|[#\u2139] (?:pass|fail) +(?P<tap_summary>{_N})$"
    r"|(?P<tap_plan>1\.\.\d+)(?: #.*)?$"
    r"|(?P<tap_point>(?:not )?ok \d+(?![^\n]*# (?i:skip)))\b"
    r"|--- (?P<go_test>PASS|FAIL|SKIP): "
    r"|(?P<empty>No tests found\b|No test files found\b|(?:\?|ok) +\t.*\[no test(?: files|s to run)\]$)"
    r"|(?P<go_package>ok  \t|FAIL\t)"
    r")",
    re.MULTILINE,
)
_RAN = re.compile(rf"({_N}) x?(?:passed|failed)")


class Tally:
    """Sums every runner in one command's output."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._unfinished = b""

    def feed(self, chunk: bytes) -> None:
        lines, _, rest = (self._unfinished + chunk).rpartition(b"\n")
        self._unfinished = rest[:_LONGEST_LINE]
        text = lines.decode(errors="replace")
        for match in _LINE.finditer("\n" + (plain(text) if "\x1b" in text or "\r" in text else text)):
            kind = str(match.lastgroup)
            self._counts[kind] += _worth(kind, match[kind])

    def total(self) -> int | None:
        """0 only if runners spoke and none of them ran a test; None if the output does not say."""
        self.feed(b"\n")
        counts = self._counts
        exact = {kind: counts[kind] for kind in ("pytest", "cargo", "jest", "vitest", "mocha", "go_test", "empty")}
        exact["unittest"] = max(counts["unittest"] - counts["unittest_skipped"], 0)
        exact["tap_summary"] = counts["tap_summary"]
        exact["tap_plan"] = 0 if "tap_summary" in counts else counts["tap_point"]
        spoken = [count for kind, count in exact.items() if kind in counts]
        if sum(spoken):
            return sum(spoken)
        # Without -v, Go names packages and not tests. unittest counts a skipped class as skipped, but not as run.
        uncounted = ("go_package" in counts and "go_test" not in counts) or "unittest_passed" in counts
        return 0 if spoken and not uncounted else None


def _worth(kind: str, text: str) -> int:
    if kind in ("tap_point", "go_test"):
        return int(text != "SKIP")
    return int(text) if text.isdecimal() else sum(map(int, _RAN.findall(text)))
