"""Python projects. Each checkout gets its own `.venv` with an editable install, so tests see that checkout's code."""

import re
import shlex
import tomllib
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

from factory.config.detect.tree import MAX_READS, Proposal, Tree, chain, hide, table

_FOR_TESTS = ("test", "tests", "testing", "dev")
_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py", "tox.ini")


def propose(tree: Tree) -> Proposal:
    pyproject = tree.manifest("pyproject.toml", tomllib.loads)
    runner = _runner(tree)
    tools = ["pytest"] if runner == "-m pytest" else []
    if "uv.lock" in tree.files:
        setup = _uv(tree, pyproject, tools)
    elif "poetry.lock" in tree.files or table(pyproject, "tool", "poetry"):
        setup = _poetry(tree, pyproject, tools)
    else:
        setup = _pip(tree, pyproject, tools)
    if not runner:
        return Proposal(setup)
    path = "PYTHONPATH=src " if tree.sources(r"^src/.*\.py$") and not _is_package(tree, pyproject) else ""
    return Proposal(setup, f"{path}{'.venv/bin/python' if setup else 'python3'} {runner}")


def _runner(tree: Tree) -> str | None:
    """Python's arguments. unittest passes when it finds nothing, so it is chosen only if it will find every file."""
    tests = tree.sources(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
    if not tests:
        return None
    texts = [tree.text(name) for name in tests[:MAX_READS]]
    settings = [tree.text(name) for name in (*_MANIFESTS, *_requirements(tree))]
    if tree.sources(r"(^|/)(conftest\.py|pytest\.ini)$") or any("pytest" in text for text in texts + settings):
        return "-m pytest"
    if "manage.py" in tree.files:
        return "manage.py test"
    paths = [PurePosixPath(name) for name in tests]
    cases = all("unittest" in text and not re.search("^(async )?def test", text, re.MULTILINE) for text in texts)
    if cases and all(path.name.startswith("test") for path in paths):
        if all(f"{folder}/__init__.py" in tree.files for path in paths for folder in path.parents[:-1]):
            return "-m unittest discover"
        if len({path.parent for path in paths}) == 1:
            return f"-m unittest discover -s {shlex.quote(str(paths[0].parent))}"
    return "-m pytest"


def _uv(tree: Tree, pyproject: dict[str, Any], tools: list[str]) -> str | None:
    extras = [f"--extra={name}" for name in _for_tests(_extras(tree, pyproject))]
    groups = [f"--group={name}" for name in _for_tests(table(pyproject, "dependency-groups"))]
    missing = _unlocked(tree, "uv.lock", tools)
    sync = " ".join(["uv sync --frozen", *extras, *groups])
    return chain(_get("uv"), sync, missing and f"uv pip install {missing}")


def _poetry(tree: Tree, pyproject: dict[str, Any], tools: list[str]) -> str | None:
    poetry = table(pyproject, "tool", "poetry")
    extras = [f"--extras={name}" for name in _for_tests([*_extras(tree, pyproject), *table(poetry, "extras")])]
    groups = [f"--with={name}" for name in _for_tests(table(poetry, "group"))]
    missing = _unlocked(tree, tree.first("poetry.lock") or "pyproject.toml", tools)
    return chain(
        _get("poetry"),
        " ".join(["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction", *extras, *groups]),
        missing and f".venv/bin/python -m pip install {missing}",
    )


def _get(tool: str) -> str:
    """The owner's copy is usually in their home, which a sandbox does not see."""
    install = f"python3 -m venv ~/.{tool} && ~/.{tool}/bin/pip install {tool} && PATH=$PATH:~/.{tool}/bin"
    return f"{{ command -v {tool} || {{ {install}; }}; }}"


def _pip(tree: Tree, pyproject: dict[str, Any], tools: list[str]) -> str | None:
    extras = _for_tests(_extras(tree, pyproject))
    if _is_package(tree, pyproject):
        wanted = ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        optional = table(pyproject, "project", "optional-dependencies")
        lists = [table(pyproject, "project").get("dependencies"), *map(optional.get, extras)]
        wanted = [str(item) for items in lists if isinstance(items, list) for item in items]
    groups = [f"--group={name}" for name in _for_tests(table(pyproject, "dependency-groups"))]
    wanted += [*groups, *(word for name in _requirements(tree) for word in ("-r", name)), *tools]
    if not wanted:
        return None
    return chain(
        "python3 -m venv .venv",
        hide(tree, ".venv"),
        ".venv/bin/pip install 'pip>=25.1'" if groups else None,
        f".venv/bin/pip install {shlex.join(wanted)}",
    )


def _is_package(tree: Tree, pyproject: dict[str, Any]) -> bool:
    return "build-system" in pyproject or "setup.py" in tree.files


def _extras(tree: Tree, pyproject: dict[str, Any]) -> list[str]:
    """setup.py cannot be read without running it, but pip only warns of an extra that does not exist."""
    legacy = (tree.text("setup.cfg") + tree.text("setup.py")).partition("extras_require")[2]
    return [*table(pyproject, "project", "optional-dependencies"), *re.findall(r"\b(\w{1,9})[\"']? ?[:=]", legacy)]


def _for_tests(names: Iterable[str]) -> list[str]:
    """`dev` brings in far more than tests need, so it is the last resort."""
    offered = set(names)
    return [name for name in _FOR_TESTS if name in offered][:1]


def _requirements(tree: Tree) -> list[str]:
    names = [tree.first("requirements.txt", "requirements/base.txt")]
    forms = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt")
    forms_in_folders = ("requirements/{}.txt", "{}/requirements.txt")
    names.append(tree.first(*(form.format(use) for use in _FOR_TESTS for form in forms + forms_in_folders)))
    return [name for name in names if name and re.search(r"^[ \t]*[^#\s]", tree.text(name), re.MULTILINE)]


def _unlocked(tree: Tree, lock: str, tools: list[str]) -> str:
    text = tree.text(lock)
    return " ".join(tool for tool in tools if not re.search(rf'^(name = "{tool}"|{tool} =)', text, re.MULTILINE))
