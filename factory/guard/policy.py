"""The guard's one question: may this role make this tool call?"""

import os
from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import PurePath
from typing import Any

from factory.domain.record import Record
from factory.guard.scope import MAX_PATH, Denied, Scope

__all__ = ["Decision", "Scope", "ToolCall", "decide"]

MAX_REASON = 600
MAX_PATCH_FILES = 500
PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")

# A role lists the fewest tools that it needs, since each costs tokens. One that is listed grants its equivalents.
GRANTED_BY = {"Glob": "Read", "Grep": "Read", "Edit": "Write", "NotebookEdit": "Write", "apply_patch": "Write"}


class ToolCall(Record, frozen=True):
    """A call in Claude Code's vocabulary, into which other runtimes' calls are translated."""

    tool: str
    input: Mapping[str, Any]
    cwd: str | None = None


class Decision(Record, frozen=True):
    allowed: bool
    reason: str


def decide(scope: Scope, call: ToolCall) -> Decision:
    """Never raises: whatever the guard cannot judge, it denies."""
    try:
        _check(scope, call)
    except Denied as denial:
        return Decision(False, _printable(str(denial)))
    except Exception as error:
        return Decision(False, f"The guard could not judge this call ({type(error).__name__}). Try a simpler form.")
    return Decision(True, f"Nothing in this call is denied to the {scope.role.name}.")


def _check(scope: Scope, call: ToolCall) -> None:
    if _is_granted_outright(scope, call.tool):
        return
    if not {call.tool, GRANTED_BY.get(call.tool)} & set(scope.role.tools):
        raise Denied(f"The {scope.role.name} has no tool {call.tool}. Use {', '.join(scope.role.tools)}.")
    cwd = scope.checkout / (call.cwd or "")
    match call.tool:
        case "Bash":
            from factory.guard.commands import check_script  # tree-sitter loads only when there is shell to read

            check_script(scope, _text(call, "command"), cwd)
        case "Read":
            for path in _readings(scope, cwd, _text(call, "file_path")):
                scope.check_read(path)
        case "Glob" | "Grep":
            _check_search(scope, cwd, call)
        case "Write" | "Edit" | "NotebookEdit" | "apply_patch":
            for name in _written(call):
                for path in _readings(scope, cwd, name):
                    scope.check_write(path)
        case _:
            raise Denied(f"The guard has no rule for {call.tool}. Use another tool.")


def _is_granted_outright(scope: Scope, tool: str) -> bool:
    match tool.split("__"):
        case ["StructuredOutput"]:
            return True
        case ["Skill"]:
            return scope.plugins
        case ["mcp", _, _, *_]:
            return any(tool.startswith(f"mcp__{server}__") for server in scope.mcp_servers)
    return False


def _text(call: ToolCall, key: str, default: str | None = None) -> str:
    value = call.input.get(key) or default
    if not isinstance(value, str) or "\0" in value:
        raise Denied(f"{call.tool} needs `{key}` as text without NUL characters. Send the call again with it.")
    return value


def _readings(scope: Scope, cwd: PurePath, name: str) -> Iterator[PurePath]:
    """A CLI may tidy a path (spaces, `~`, `..`) before the kernel sees it, or may not. Both must be permitted."""
    yield cwd / name
    name = name.strip().strip("\ufeff")
    path = scope.home / name[2:].lstrip("/") if name == "~" or name.startswith("~/") else cwd / name
    yield path
    yield PurePath(os.path.normpath(path))


def _check_search(scope: Scope, cwd: PurePath, call: ToolCall) -> None:
    pattern = _text(call, "pattern") if call.tool == "Glob" else _text(call, "glob", "")
    parts = PurePath(pattern).parts
    fixed = list(takewhile(lambda part: not set(part) & set("*?[{"), parts))
    rest = "/".join(parts[len(fixed) :])
    if len(pattern) > MAX_PATH or "../" in f"{rest}/" or any(mark in rest for mark in ("{/", ",/", "{..", ",..", "{~")):
        raise Denied("That pattern could lead anywhere. Put the folder in `path`, and match only below it.")
    for folder in _readings(scope, cwd, _text(call, "path", ".")):
        scope.check_read(folder)
        for path in _readings(scope, folder, str(PurePath(*fixed))):
            scope.check_read(path)


def _written(call: ToolCall) -> list[str]:
    if call.tool != "apply_patch":
        return [_text(call, "notebook_path" if call.tool == "NotebookEdit" else "file_path")]
    lines = (line.strip() for line in _text(call, "command").split("\n"))
    names = {line.partition(":")[2].strip(): None for line in lines if line.startswith(PATCH_HEADERS)}
    if not names:
        raise Denied("The patch names no file. Start each change with `*** Add File:` or `*** Update File:`.")
    if len(names) > MAX_PATCH_FILES:
        raise Denied(f"The patch changes more than {MAX_PATCH_FILES} files. Split it up.")
    return list(names)


def _printable(reason: str) -> str:
    """A reason quotes the agent's text and ends up in logs and terminals. Its advice comes last, so keep both ends."""
    if len(reason) > MAX_REASON:
        reason = f"{reason[: MAX_REASON // 2]}…{reason[-MAX_REASON // 2 :]}"
    return "".join(char if char.isprintable() else "?" for char in reason)
