"""Shell text to syntax trees, within limits, and with tree-sitter-bash's known departures from bash put right."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from factory.guard.mend import mend
from factory.guard.scope import Denied

MAX_SCRIPT = 128 * 1024  # Linux passes no longer argument to `bash -c`
MAX_EXPANDED = 32 * MAX_SCRIPT
MAX_DEPTH = 64
MAX_SECONDS = 1
USE_A_FILE = "Split it up, or put it in a script file and run that."

SEQUENCES = {"program", "list", "pipeline", "negated_command", "redirected_statement"}
REDIRECT = "file_redirect"


class Budget:
    """Bounds the work on one call: a few characters of shell can ask for any amount."""

    def __init__(self) -> None:
        self._deadline = time.thread_time() + MAX_SECONDS  # processor time, so a busy machine changes no answer
        self._characters = self._depth = 0

    @property
    def exhausted(self) -> bool:
        return self._characters > MAX_EXPANDED or time.thread_time() > self._deadline

    def spend(self, characters: int = 0) -> None:
        self._characters += characters
        if self.exhausted:
            raise Denied(f"This command is too much for the guard to follow. {USE_A_FILE}")

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self.spend()
        if self._depth >= MAX_DEPTH:
            raise Denied(f"This command nests more than {MAX_DEPTH} levels deep. {USE_A_FILE}")
        self._depth += 1
        yield
        self._depth -= 1


@dataclass
class Step:
    """One statement with its redirections. `piped` says that it reads the output of the step before."""

    node: Node | None
    piped: bool
    redirects: list[Node] = field(default_factory=list)


def text(node: Node) -> str:
    return (node.text or b"").decode()


def parse(script: str, budget: Budget) -> Node:
    if len(script) > MAX_SCRIPT:
        raise Denied(f"This command is longer than {MAX_SCRIPT // 1024} KiB. {USE_A_FILE}")
    # The grammar takes a line that starts with a backslash for more arguments, unless it is indented.
    source = re.sub(rb"(?<!\\)\n(?=\\)", b"\n ", script.encode()) + b"\n"
    root = _parse(source, budget)
    while (mended := mend(source, root, budget.spend)) != source:
        source, root = mended, _parse(mended, budget)
    if root.has_error:
        raise Denied(f"The guard cannot read the shell near `{_first_error(root)}`. Check its quoting. {USE_A_FILE}")
    return root


def steps(nodes: Iterable[Node]) -> list[Step]:
    """Statements in the order written.

    The grammar hangs the redirection in `a && b > f` on the whole list. In a flat sequence it falls to `b`, as in bash.
    """
    found: list[Step] = []
    ahead, piped = list(nodes)[::-1], False
    while ahead:
        node = ahead.pop()
        if node.type in SEQUENCES:
            if node.type == "redirected_statement" and node.children[0].type == REDIRECT:
                found.append(Step(None, piped))
            ahead += reversed(node.children)
        elif node.type == REDIRECT:
            found = found or [Step(None, piped)]
            found[-1].redirects.append(node)
        elif node.type in ("heredoc_redirect", "herestring_redirect"):  # `mend` has replaced those it can read
            raise Denied("The guard cannot read this heredoc. Give it a plain marker, such as `EOF`.")
        elif node.type in ("|", "|&"):
            piped = True
        elif node.is_named and node.type != "comment":
            found.append(Step(node, piped))
            piped = False
    return found


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def _parse(source: bytes, budget: Budget) -> Node:
    """Error recovery can take quadratic time, so the source is fed in pieces and ends early if the budget does."""
    budget.spend(len(source))
    parser = Parser(_language())
    trial = parser.parse(lambda offset, _: b"" if budget.exhausted else source[offset : offset + 256])
    budget.spend()
    return parser.parse(source, trial).root_node  # reuses the trial, and lets nodes slice their text from the source


def _first_error(node: Node) -> str:
    while inner := next((child for child in node.children if child.has_error and not child.is_missing), None):
        node = inner
    return text(node).strip().partition("\n")[0][:60]
