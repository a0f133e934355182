"""Bash's word expansion: quotes, variables, substitutions, `~` and braces."""

import re
from typing import Protocol

from tree_sitter import Node

from factory.guard.command import UNKNOWN
from factory.guard.syntax import Budget, text

BREAK = "\0"  # where an expansion falls apart into separate words; no command holds a NUL
BLANKS = str.maketrans(" \t\n", BREAK * 3)
BACKTICKS = re.compile(r"\\.|`((?:\\.|[^`\\])*)`", re.DOTALL)
BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
EXPANSIONS = {"simple_expansion", "expansion", "command_substitution"}


class Context(Protocol):
    budget: Budget

    def lookup(self, name: str) -> str: ...

    def output_of(self, source: str | list[Node]) -> str:
        """Judge commands in a subshell, and return what they print."""


def fields(node: Node, shell: Context) -> list[str]:
    """The arguments that one word becomes."""
    expanded = _expand(node, shell, quoted=False)
    if node.type == "concatenation" and not any(child.type.endswith("string") for child in node.children):
        words = [word for variant in _braces(expanded, shell.budget) for word in variant.split(BREAK)]
    else:
        words = expanded.split(BREAK)
    return words if node.type.endswith("string") else [word for word in words if word]


def value(node: Node, shell: Context) -> str:
    """A word where bash splits nothing, as in an assignment."""
    return _expand(node, shell, quoted=False).replace(BREAK, " ")


def unescape(word: str) -> str:
    r"""Read `\n`, `\x41` and the like, as `$'…'` and printf do."""
    escape = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[0-3]?[0-7]{1,2}|[abfnrtv\\'\"])")
    return escape.sub(lambda match: match[0].encode().decode("unicode_escape"), word).replace("\0", " ")


def _expand(node: Node, shell: Context, *, quoted: bool) -> str:
    source = text(node)
    match node.type:
        case "raw_string":
            return source[1:-1]
        case "ansi_c_string":
            return unescape(source[2:-1])
        case "string":
            return _interpolate(node, shell).strip(" \t")[1:-1]
        case "concatenation" | "command_name" | "translated_string":
            children = node.named_children if node.type == "translated_string" else node.children
            return "".join(_expand(child, shell, quoted=quoted) for child in children)
        case kind if kind in EXPANSIONS:
            with shell.budget.deeper():
                result = _substitute(node, shell) if kind == "command_substitution" else _parameter(node, shell)
            return result if quoted else result.translate(BLANKS)
        case _ if node.child_count:
            shell.output_of(node.children)
            return "/dev/fd/63" if node.type == "process_substitution" else UNKNOWN
    if source == "~" or source.startswith("~/"):
        return shell.lookup("HOME") + _literal(source[1:], shell, ".")
    return "/home/" + source[1:] if re.match(r"~[a-z]", source) else _literal(source, shell, ".")


def _literal(source: str, shell: Context, escapable: str) -> str:
    """Drop the backslashes before `escapable` characters, and run the backticks that the grammar has left as text."""

    def replace(match: re.Match[str]) -> str:
        if match[1] is not None:
            return shell.output_of(re.sub(r"\\([$`\\])", r"\1", match[1])).rstrip("\n")
        return "" if match[0] == "\\\n" else match[0][1] if re.match(escapable, match[0][1]) else match[0]

    return BACKTICKS.sub(replace, source)


def _interpolate(node: Node, shell: Context) -> str:
    """The text of a double-quoted string, with its expansions filled in."""
    source, pieces, done = node.text or b"", [], 0
    for child in node.named_children:
        if not child.type.endswith("_content"):
            start = child.end_byte - node.start_byte - len((child.text or b"").lstrip())
            pieces += [_literal(source[done:start].decode(), shell, r'[$`"\\]'), _expand(child, shell, quoted=True)]
            done = child.end_byte - node.start_byte
    return "".join(pieces) + _literal(source[done:].decode(), shell, r'[$`"\\]')


def _substitute(node: Node, shell: Context) -> str:
    source = text(node).lstrip()
    if source.startswith("$("):
        return shell.output_of(node.children).rstrip("\n")
    return _literal(source, shell, ".")  # the grammar neither nests backticks nor tells neighbouring ones apart


def _parameter(node: Node, shell: Context) -> str:
    match [child for child in node.children if child.type not in ("${", "}")][node.type == "simple_expansion" :]:
        case [name] if name.type == "subscript" and text(name).endswith(("[@]", "[*]")):
            return shell.lookup(text(name)[:-3])
        case [name] if not name.child_count:
            return shell.lookup(text(name))
        case [name, operator, default] if operator.type in (":-", "-", ":=", "=") and not name.child_count:
            current, fallback = shell.lookup(text(name)), value(default, shell)
            return fallback if current in ("", UNKNOWN) else current
    shell.output_of(node.children)
    return UNKNOWN


def _braces(word: str, budget: Budget) -> list[str]:
    done, ahead = [], [word]
    while ahead:
        word = ahead.pop()
        if match := BRACES.search(word):
            budget.spend(len(word) * match[1].count(","))
            ahead += [word[: match.start()] + item + word[match.end() :] for item in reversed(match[1].split(","))]
        else:
            done.append(word)
    return done
