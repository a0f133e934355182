"""Where tree-sitter-bash reads valid shell differently from bash, respell it so that both agree.

Patterns only find candidates; the tree says whether each is syntax or just text in a string or a comment.
"""

import re
from collections.abc import Callable
from functools import partial

from tree_sitter import Node

# The grammar loses its place in heredocs and here-strings in many ways, some of them silent, but it reads ordinary
# redirections well. So both become `<& TEXT`, an operator whose real meaning is of no interest to the guard.
FEED = "<&"

HEREDOC = re.compile(rb"""(?<!<)<<(?!<)(?P<dash>-?)[ \t]*(?P<marker>(?:'[^'\n]*'|"[^"\n]*"|[^\s;|&<>()'"])+)""")
DOUBLE_BRACKET = re.compile(rb"\(\(")
LINE_END = re.compile(rb"(?<!\\)\n")
# One that holds a blank, a quote or an expansion is left to fail, since respelling it could hide a command.
EXTGLOB = re.compile(rb"""[?*+@!]\([^\s()$`'";&<>]+\)""")

# Those that derail the tree come first, so that the others are looked up in a sound one.
SUSPECTS = (
    re.compile(rb"<<<|<>|(?<=\S)\\\n(?=\S)"),
    re.compile(rb"\b(?:time(?: +-p)?|coproc) +(?![ -])"),
    re.compile(rb"\[(?=\s)|\b10#(?=\$)"),
    re.compile(rb"(?<=\s)=[=~](?![=~\w])|\$(?=[\s;|&)])"),
)


def mend(source: bytes, root: Node, spend: Callable[[], None]) -> bytes:
    """One round of respelling. The result equals `source` once there is nothing left to do."""

    def token_at(offset: int) -> Node:
        spend()
        return root.descendant_for_byte_range(offset, offset + 1) or root

    for match in HEREDOC.finditer(source):
        token = token_at(match.start())
        if token.type in ("<<", "<<-", "<") and _parent(token) != "binary_expression":
            return _inline_heredoc(source, match)
    for match in DOUBLE_BRACKET.finditer(source) if root.has_error else ():
        if token_at(match.start()).type in ("((", "$((") and _opens_two_subshells(source, match.end(), spend):
            return b"%s( (%s" % (source[: match.start()], source[match.end() :])
    for pattern in SUSPECTS:
        if (mended := pattern.sub(partial(_respell, token_at), source)) != source:
            return mended
    return EXTGLOB.sub(partial(_plain_glob, token_at), source)


def _parent(node: Node) -> str | None:
    return node.parent.type if node.parent else None


def _opens_two_subshells(source: bytes, start: int, spend: Callable[[], None]) -> bool:
    """To bash, `((` is arithmetic only if both brackets close together."""
    depth = 1
    for bracket in re.compile(rb"[()]").finditer(source, start):
        spend()
        depth += 1 if bracket[0] == b"(" else -1
        if not depth:
            return not source.startswith(b")", bracket.end())
    return False


def _respell(token_at: Callable[[int], Node], match: re.Match[bytes]) -> bytes:
    found, node = match[0], token_at(match.start())
    match found:
        case b"<<<" if node.type in ("<<<", "<<", "<"):
            return FEED.encode() + b" "
        case b"<>" if node.type == "<":
            return b">"
        case b"\\\n" if node.child_count and node.type != "string":  # it joins the halves of a word
            return b""
        case b"10#" if node.type in ("number", "ERROR") or _parent(node) == "ERROR":
            return b""
        case b"[" if node.type == "[" and _parent(node) in ("test_command", "ERROR"):  # a command like any other
            return b"test"
        case b"==" | b"=~" | b"$" if node.type == found.decode():  # plain words, outside a test
            return found if _parent(node) in ("binary_expression", "string") else b"'%s'" % found
    is_keyword = found.startswith((b"time", b"coproc")) and _parent(node) == "command_name"
    return b"" if is_keyword and node.start_byte == match.start() else found


def _plain_glob(token_at: Callable[[int], Node], match: re.Match[bytes]) -> bytes:
    """`*` matches whatever an extended glob does. The same characters also negate a subshell, and do arithmetic."""
    operator, bracket = token_at(match.start()), token_at(match.start() + 1)
    is_other_syntax = _parent(operator) == "negated_command" or _parent(bracket) == "parenthesized_expression"
    return b"*" if bracket.type == "(" and not is_other_syntax else match[0]


def _inline_heredoc(source: bytes, start: re.Match[bytes]) -> bytes:
    marker = start["marker"].translate(None, b"'\"\\")
    last_line = re.compile(rb"^%s%s$" % (rb"\t*" if start["dash"] else b"", re.escape(marker)), re.MULTILINE)
    line_end = LINE_END.search(source, start.end())
    begin = line_end.end() if line_end else len(source)
    end = last_line.search(source, begin)
    body, after = (source[begin : end.start()], source[end.end() + 1 :]) if end else (source[begin:], b"")
    word = _double_quoted(body) if marker == start["marker"] else b"'%s'" % body.replace(b"'", b"'\\''")
    return b"%s%s %s%s%s" % (source[: start.start()], FEED.encode(), word, source[start.end() : begin], after)


def _double_quoted(body: bytes) -> bytes:
    """An unquoted heredoc expands as a string does, except that a `"` outside its substitutions is plain text."""
    depth = 0

    def escape(match: re.Match[bytes]) -> bytes:
        nonlocal depth
        token = match[0]
        if token == b"$(" or (depth and token in (b"(", b")")):
            depth += -1 if token == b")" else 1
        return b"\\" + token if token in (b'"', b"$") and not depth else token

    return b'"%s"' % re.sub(rb'\\.|\$\(|\$[\w{$@*#?!]|[$()"]', escape, body, flags=re.DOTALL)
