"""Which existing tests a change deletes, skips or edits.

Tests are found by their opening line and their indentation, which serves Python, JavaScript, TypeScript, Go and Rust
alike. The result points a reviewer at what to read; it decides nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from posixpath import basename, splitext

_TEST_NAME = re.compile(r"tests?\.(py|[cm]?[jt]s)|test_.*\.py|.*_test\.(py|go)|.*[._-](test|spec)\.[cm]?[jt]sx?")
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "testdata", "__snapshots__"}

_JAVASCRIPT = re.compile(r"\s*[xf]?(?:it|test)(?:\.\w+)*\(\s*(?P<quote>['\"`])(?P<name>.*?)(?P=quote)")
_OPENINGS = {
    ".py": re.compile(r"\s*(?:async )?def (?P<name>test\w*)"),
    ".go": re.compile(r"func (?:\([^)]*\) )?(?P<name>(?:Test|Fuzz|Example)\w*)"),
    ".rs": re.compile(r"\s*(?:#\[[^\]]*\] *)*(?:pub )?(?:async )?fn (?P<name>\w+)"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), _JAVASCRIPT),
}
_RUST_TEST = re.compile(r"#\[(?:\w+::)*(?:rs)?test\b")
_CLASS = re.compile(r"class (\w+)")
_CLOSERS = (")", "]", "}")
_SKIP = re.compile(
    r"\b(?:mark|pytest|unittest)\.(?:skip|xfail|importorskip|expectedFailure)|@skip|\b[sS]kipTest\b|__test__"
    r"|collect_ignore|pytest_(?:ignore_collect|collection_modifyitems)"
    r"|\b(?:it|test|describe|suite|this|t)\.(?:skip|todo|failing)|\bx(?:it|test|describe)\(|\bskip: *true"
    r"|\.Skip(?:f|Now)?\(|//go:build|#\[ignore|#\[should_panic"
)
_ONLY = re.compile(r"\b(?:it|test|describe|suite)\.only\b|^[ \t]*f(?:it|describe)\(", re.MULTILINE)
_HARMLESS = re.compile(r"(?:import|from|use) |# |//|.*\brequire\(")


def is_named_as_test(path: str) -> bool:
    return bool(_TEST_NAME.fullmatch(basename(path)))


def may_hold_tests(path: str) -> bool:
    return _is_test_file(path) or path.endswith(".rs")


def _is_test_file(path: str) -> bool:
    *folders, name = path.split("/")
    return is_named_as_test(name) or name == "conftest.py" or not _TEST_FOLDERS.isdisjoint(folders)


def suite_edits(path: str, old: str, new_path: str | None, new: str) -> list[str]:
    """A sentence for each edit to one file. `new_path` is None if the file was deleted."""
    before, around_before = _split(path, old)
    if not (before or _is_test_file(path)):
        return []
    if new_path is None:
        return [f"{path} was deleted."]
    after, around_after = _split(path, new)
    notes = [f"{path}: {name} was {fate}." for name in before if (fate := _fate(path, before[name], after.get(name)))]
    if new_path != path and (not may_hold_tests(new_path) or is_named_as_test(path) > is_named_as_test(new_path)):
        notes.append(f"{path} was renamed to {new_path}, where its tests may not run.")
    if len(_ONLY.findall(new)) > len(_ONLY.findall(old)):
        notes.append(f"{path}: some tests are marked as the only ones to run.")
    if _skips(around_after) > _skips(around_before):
        notes.append(f"{path}: a skip was added outside any one test.")
    elif _is_test_file(path):
        if any(not _HARMLESS.match(line) for line in Counter(around_before) - Counter(around_after)):
            notes.append(f"{path}: code or data that tests share was edited.")
    elif around_after.count("#[cfg(test)]") < around_before.count("#[cfg(test)]"):
        notes.append(f"{path}: a test module may no longer be compiled.")
    return notes


def _fate(path: str, before: list[str], after: list[str] | None) -> str | None:
    if not after:
        return "deleted or renamed"
    if path.endswith(".py"):  # A later definition replaces an earlier one.
        before, after = before[-1:], after[-1:]
    if Counter(before) <= Counter(after):
        return None
    return "skipped" if _skips(after) > _skips(before) else "edited"


def _skips(texts: list[str]) -> int:
    return sum(len(_SKIP.findall(text)) for text in texts)


def _split(path: str, text: str) -> tuple[dict[str, list[str]], list[str]]:
    """The text of each test by its name, and the lines that belong to none."""
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    tests, around, position = defaultdict(list), [], 0
    for name, start, end in _tests(path, lines):
        around += lines[position:start]
        tests[name].append("\n".join(lines[start:end]))
        position = end
    return dict(tests), [line.strip() for line in around + lines[position:]]


def _tests(path: str, lines: list[str]) -> Iterator[tuple[str, int, int]]:
    suffix = splitext(path)[1]
    opening, owner, floor = _OPENINGS.get(suffix), "", 0
    for index, line in enumerate(lines):
        if opening is None or index < floor:
            continue
        if suffix == ".py" and (found := _CLASS.match(line)):
            owner = f"{found[1]}."
        if found := opening.match(line):
            start, floor = _start(lines, index, floor), _end(lines, index)
            if suffix != ".rs" or _RUST_TEST.search("".join(lines[start : index + 1])):
                yield (owner if _indent(line) else "") + found["name"][:120], start, floor


def _start(lines: list[str], opening: int, floor: int) -> int:
    """Where a test's decorators or attributes begin."""
    start, depth = opening, _indent(lines[opening])
    for index in range(opening - 1, floor - 1, -1):
        text, indent = lines[index].lstrip(), _indent(lines[index])
        if indent == depth and text.startswith(("@", "#[")):
            start = index
        elif indent < depth or (indent == depth and not text.startswith(_CLOSERS)):
            break
    return start


def _end(lines: list[str], opening: int) -> int:
    depth = _indent(lines[opening])
    for index in range(opening + 1, len(lines)):
        indent = _indent(lines[index])
        if indent < depth or (indent == depth and not lines[index].lstrip().startswith(_CLOSERS)):
            return index
    return len(lines)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
