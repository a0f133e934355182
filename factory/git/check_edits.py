"""Whether a change edits what defines the check, and so could pass by changing what passing means.

The check's command is followed through scripts, Makefile targets and package.json entries to the configuration of the
test runner. That gives a definition, part by part, for each of two commits; the parts that differ are the answer.
"""

import configparser
import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import dropwhile, groupby, pairwise
from posixpath import basename, join, normpath

from factory.git.clone import Clone
from factory.git.makefile import Makefile
from factory.git.suite_edits import is_named_as_test

MAX_COMMANDS = 2000

_PREFIXES = {"env", "exec", "time", "timeout", "nice", "command", "npx", "xvfb-run", "cross-env", "c8", "nyc"}
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{"}
_RUNNERS = {"uv", "poetry", "pdm", "pipenv", "hatch", "coverage"}
_SHELLS = {"sh", "bash", "dash", "zsh", "source", "."}
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|ruby|perl")
_SHEBANG = re.compile(r"#!.*\b(ba|da|z)?sh\b")
_JS = ("js", "cjs", "mjs", "ts", "mts", "json")

# Where a tool finds its configuration: a whole file, or `file: section`.
_CONFIGURATION = {
    "pytest": (
        *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
        *("pyproject.toml: tool.pytest", "tox.ini: pytest", "setup.cfg: tool:pytest"),
    ),
    "tox": ("tox.ini", "tox.toml", "pyproject.toml: tool.tox"),
    "nox": ("noxfile.py",),
    "just": ("justfile", "Justfile", ".justfile"),
    "jest": ("package.json: jest", *(f"jest.config.{suffix}" for suffix in _JS)),
    "vitest": tuple(f"vitest.config.{suffix}" for suffix in _JS),
    "mocha": ("package.json: mocha", *(f".mocharc.{suffix}" for suffix in ("js", "cjs", "json", "yml", "yaml"))),
    "cargo": (".cargo/config.toml", ".cargo/config"),
}


def check_edits(clone: Clone, old: str, new: str, check: str) -> tuple[str, ...]:
    before, after = (_Definition(clone, commit, check).parts for commit in (old, new))
    return tuple(sorted(part for part in {*before, *after} if before.get(part) != after.get(part)))


class _Definition:
    def __init__(self, clone: Clone, commit: str, check: str) -> None:
        self._clone, self._commit = clone, commit
        self._read = cache(self._read_once)
        self._seen: set[tuple[str, ...]] = set()
        self.parts: dict[str, object] = {}
        self._todo = [("", check)]
        while self._todo:
            self._shell(*self._todo.pop(0))

    @cached_property
    def _files(self) -> set[str]:
        return set(self._clone.files(self._commit))

    def _read_once(self, path: str) -> str | None:
        # A path through a symlinked folder is in no listing, but git can follow it.
        steps = path.split("/")
        if any("/".join(steps[:depth]) in self._files for depth in range(1, len(steps) + 1)):
            return self._clone.read(self._commit, path, limit=16 << 20)
        return None

    def _shell(self, folder: str, script: str) -> None:
        for words in _commands(script):
            if words[0] == "cd" and len(words) > 1:
                folder = folder if "$" in words[1] else _within(folder, words[1])
            elif len(self._seen) < MAX_COMMANDS and (folder, *words) not in self._seen:
                self._seen.add((folder, *words))
                self._command(folder, words[0], words[1:])

    def _command(self, folder: str, program: str, args: list[str]) -> None:
        tool = basename(program)
        if "/" in program:
            self._script(folder, program)
        for place in _CONFIGURATION.get(tool, ()):
            self._note(folder, *place.split(": "))
        if tool in ("make", "gmake"):
            self._make(folder, args)
        elif tool in ("npm", "pnpm", "yarn", "bun"):
            self._package(folder, args)
        elif tool == "pytest" and (file := _option(args, "-c", "--config-file")):
            self._note(folder, file)
        elif tool in _RUNNERS and "run" in args:
            self._launch(folder, args[args.index("run") + 1 :])
        elif tool in _SHELLS or _INTERPRETER.fullmatch(tool):
            self._interpret(folder, args, shell=tool in _SHELLS)

    def _launch(self, folder: str, args: list[str]) -> None:
        """Only the launcher knows which of its options take a value, so try each word that may start the command."""
        for index, word in enumerate(args[:10]):
            if not word.startswith("-"):
                self._todo.append((folder, shlex.join(args[index:])))
                if word.endswith(".py"):
                    self._script(folder, word)
                if not (index and args[index - 1].startswith("--")):
                    return

    def _interpret(self, folder: str, args: list[str], shell: bool) -> None:
        if shell and (inline := _option(args, "-c", "-ec", "-lc", "-euc")):
            self._todo.append((folder, inline))
        elif not shell and "-m" in args[:-1]:
            module, *rest = args[args.index("-m") + 1 :]
            for shadow in (".py", "/__main__.py"):  # The working folder comes first on Python's path.
                self._script(folder, module.replace(".", "/") + shadow)
            self._todo.append((folder, shlex.join([module, *rest])))
        elif operands := _operands(args):
            self._script(folder, operands[0], shell)

    def _script(self, folder: str, name: str, shell: bool = False) -> None:
        """A file of tests that is run directly is left out: every task adds to it, and its edits are told apart."""
        if name.startswith("$"):  # As in "$ROOT/ci/lint".
            folder, name = "", name.partition("/")[2]
        text = None if is_named_as_test(name) else self._note(folder, name)
        if text and (shell or _SHEBANG.match(text) or name.endswith(".sh")):
            self._todo.append((folder, text))

    def _make(self, folder: str, args: list[str]) -> None:
        directory, file = _option(args, "-C", "--directory"), _option(args, "-f", "--file")
        folder = _within(folder, directory or "")
        names = [file] if file else ["GNUmakefile", "makefile", "Makefile"]
        if name := next((name for name in names if self._read(_within(folder, name)) is not None), None):
            goals = [word for word in _operands(args) if word not in (directory, file) and not word.isdigit()]
            makefile = Makefile(name, lambda path: self._read(_within(folder, path)))
            parts, commands = makefile.definition(goals)
            self.parts |= {f"{_within(folder, name)}: {part}": lines for part, lines in parts.items()}
            self._todo += [(folder, command) for command in commands]

    def _package(self, folder: str, args: list[str]) -> None:
        directory = _option(args, "--prefix", "--cwd", "--dir", "-C")
        folder = _within(folder, directory or "")
        words = [word for word in _operands(args) if word not in (directory, "run", "run-script", "exec")]
        if words:
            entry = "test" if words[0] == "t" else words[0]
            self._note(folder, ".npmrc")
            scripts = [self._note(folder, "package.json", f"scripts.{when}{entry}") for when in ("pre", "", "post")]
            self._todo += [(folder, script) for script in scripts if script] or [(folder, shlex.join(words))]

    def _note(self, folder: str, name: str, section: str = "") -> str | None:
        """Make a file, or a section of it, part of the definition. Returns it, if it is text."""
        path = _within(folder, name)
        text = self._read(path)
        value = _section(path, text, section) if text and section else text
        if value is not None and not (section and text == ""):
            self.parts[f"{path}: {section}" if section else path] = value
        return value if isinstance(value, str) else None


def _section(path: str, text: str, section: str) -> object:
    try:
        if not path.endswith((".json", ".toml")):
            ini = configparser.ConfigParser(interpolation=None, strict=False)
            ini.read_string(text)
            return dict(ini[section]) if section in ini else None
        value = json.loads(text) if path.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError, configparser.Error):
        return ("unreadable", text)
    for key in section.split(".", 1):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _commands(script: str) -> Iterator[list[str]]:
    """The simple commands of a script, without their variables and wrappers. A line that does not parse has none."""
    for line in script.replace("\\\n", " ").split("\n")[:MAX_COMMANDS]:
        lexer = shlex.shlex(line[:10_000], posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        with suppress(ValueError):
            for is_operator, group in groupby(lexer, key=lambda word: not word.strip(";&|()")):
                if not is_operator and (words := list(dropwhile(_is_preamble, group))):
                    yield words


def _is_preamble(word: str) -> bool:
    return word in _PREFIXES or word in _KEYWORDS or bool(re.fullmatch(r"-.*|\w+=.*|[\d.]+[smh]|\d+", word))


def _operands(args: list[str]) -> list[str]:
    return [word for word in args if not word.startswith("-") and "=" not in word]


def _option(args: list[str], *names: str) -> str | None:
    words = [part for word in args for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return next((value for name, value in pairwise(words) if name in names), None)


def _within(folder: str, name: str) -> str:
    path = normpath(join(folder, name))
    return "" if path == "." else path
