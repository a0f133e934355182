"""Enough of a Makefile to tell which of its lines decide what a target does. Nothing is run."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

MAX_EXPANSION = 10_000

_ASSIGNMENT = re.compile(r"(?:(?:export|override) +)*([\w.-]+)\s*(?::{1,3}|[+?!])?=\s*(.*)")
_RULE = re.compile(r"([^:=]+)::?([^;]*);?(.*)")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)[)}]")
_MENTION = re.compile(r"\$[({](?:call +)?([\w.-]+)")
_SETTINGS = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".DEFAULT_GOAL", ".RECIPEPREFIX", "PATH")
_MODES = (".IGNORE", ".ONESHELL")


class Makefile:
    def __init__(self, path: str, read: Callable[[str], str | None]) -> None:
        self._read, self._included = read, set[str]()
        self._lines: dict[str, list[str]] = defaultdict(list)
        """What is written about each target, and about each variable as `$(NAME)`."""
        self._values = {"MAKE": "make"}
        self._exported: list[str] = []
        self._prerequisites: dict[str, list[str]] = defaultdict(list)
        self._recipes: dict[str, list[str]] = defaultdict(list)
        self._include(path)

    def definition(self, goals: list[str]) -> tuple[dict[str, object], list[str]]:
        """The targets and variables that the goals depend on, each with its lines; and the commands they run."""
        first = [target for target in self._prerequisites if not target.startswith(".") and "%" not in target][:1]
        todo = [*(goals or self._expand("$(.DEFAULT_GOAL)").split() or first), *_MODES]
        todo += [f"$({name})" for name in (*_SETTINGS, *self._exported)]
        patterns = [target for target in self._prerequisites if "%" in target]
        phony = set(self._prerequisites.get(".PHONY", ()))
        parts: dict[str, object] = {}
        commands, seen = [], set()
        while todo:
            if (name := todo.pop()) in seen:
                continue
            seen.add(name)
            if lines := self._lines.get(name):
                parts[name] = (lines, name in phony)
                todo += [f"$({variable})" for line in lines for variable in _MENTION.findall(line)]
            commands += [self._expand(line).lstrip("@+- \t") for line in self._recipes.get(name, ())]
            todo += self._prerequisites.get(name, ())
            if name not in self._recipes and name not in _MODES and not name.startswith("$"):
                todo += [pattern for pattern in patterns if fnmatchcase(name, pattern.replace("%", "*"))]
        return parts, commands

    def _include(self, path: str) -> None:
        if path in self._included or len(self._included) > 50:
            return
        self._included.add(path)
        targets: list[str] = []
        for condition, line in _statements(self._read(path) or ""):
            if line.startswith("\t") and targets:
                self._add(targets, condition + line, recipe=line)
            elif assignment := _ASSIGNMENT.match(line.strip()):
                targets = []
                self._assign(assignment[1], assignment[2], condition, line.strip())
            elif line.split()[0] in ("include", "-include", "sinclude"):
                for included in self._expand(line).split()[1:]:
                    self._include(included)
            elif rule := _RULE.match(line):
                targets = self._expand(rule[1]).split()
                self._add(targets, condition + line, recipe=rule[3])
                for target in targets:
                    self._prerequisites[target] += self._expand(rule[2]).split()

    def _assign(self, name: str, value: str, condition: str, line: str) -> None:
        self._lines[f"$({name})"].append(condition + line)
        appended = "+=" in line.removesuffix(value)
        self._values[name] = f"{self._values.get(name, '')} {value}"[:MAX_EXPANSION] if appended else value
        if line.startswith("export "):
            self._exported.append(name)

    def _add(self, targets: list[str], line: str, recipe: str) -> None:
        for target in targets:
            self._lines[target].append(line)
            if recipe.strip():
                self._recipes[target].append(recipe)

    def _expand(self, text: str) -> str:
        for _ in range(5):
            text = _REFERENCE.sub(lambda name: self._values.get(name[1], "")[:MAX_EXPANSION], text[:MAX_EXPANSION])
        return text[:MAX_EXPANSION]


def _statements(text: str) -> Iterator[tuple[str, str]]:
    """Each logical line, with the conditionals around it. A `define` block comes out as one assignment."""
    conditions: list[str] = []
    lines = iter(text.replace("\\\n", " ").split("\n"))
    for raw in lines:
        line = raw.rstrip() if raw.startswith("\t") else raw.partition("#")[0].strip()
        word, *rest = line.split() or ["#"]
        if word.startswith("#"):
            continue
        if line.startswith("\t"):
            yield " ".join(conditions), line
        elif word in ("ifeq", "ifneq", "ifdef", "ifndef"):
            conditions.append(line)
        elif word == "else" and conditions:
            conditions[-1] += line
        elif word == "endif":
            conditions = conditions[:-1]
        elif word == "define" and rest:
            body = iter(lambda: next(lines, "endef").strip(), "endef")
            yield " ".join(conditions), f"{rest[0]} = {'; '.join(body)}"
        else:
            yield " ".join(conditions), line
