import json
import subprocess

import pytest

from factory.config.detect import Proposal, propose

UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): self.fail()\n"
PYTEST = {"tests/test_a.py": "def test_a(): assert False", ".gitignore": "/.venv/\nnode_modules\n"}
PACKAGE = "[build-system]\n[project]\nname = 'a'\n"
PIP = "python3 -m venv .venv && .venv/bin/pip install "
RUN_PYTEST = ".venv/bin/python -m pytest"


def proposal(files):
    return propose(files, files.get)


def node(*locks, **scripts):
    package = json.dumps({"devDependencies": {"tape": "5"}, "scripts": scripts})
    return {"package.json": package, ".gitignore": "node_modules/", **dict.fromkeys(locks, "")}


@pytest.mark.parametrize(
    ("files", "setup"),
    [
        ({}, PIP + "pytest"),
        ({"pyproject.toml": "[tool.ruff]"}, PIP + "pytest"),
        ({"pyproject.toml": PACKAGE}, PIP + "-e . pytest"),
        ({"pyproject.toml": PACKAGE + "optional-dependencies = {dev = [], test = []}"}, PIP + "-e '.[test]' pytest"),
        ({"setup.py": "setup(extras_require={'tests': ['mock']})"}, PIP + "-e '.[tests]' pytest"),
        ({"pyproject.toml": "[project]\ndependencies = ['six>1']"}, PIP + "'six>1' pytest"),
        (
            {"pyproject.toml": PACKAGE + "[dependency-groups]\ndev = []"},
            PIP + "'pip>=25.1' && .venv/bin/pip install -e . --group=dev pytest",
        ),
        (
            {"requirements.txt": "six", "requirements-dev.txt": "mock"},
            PIP + "-r requirements.txt -r requirements-dev.txt pytest",
        ),
    ],
)
def test_a_python_project_is_installed_in_the_checkout(files, setup):
    assert proposal(PYTEST | files) == Proposal(setup, RUN_PYTEST)


@pytest.mark.parametrize(
    ("files", "setup", "check"),
    [
        ({}, None, None),
        ({"app.py": "", "requirements.txt": "# none\n"}, None, None),
        ({"node_modules/x/test_a.py": "", "package.json": "[1"}, None, None),
        ({"pyproject.toml": "project = 3", "package.json": '{"scripts": 3}', "Cargo.toml": "target = 1"}, None, None),
        (node("package-lock.json", test="tape"), "npm ci", "CI=true npm test"),
        (node("pnpm-lock.yaml", test="tape"), "pnpm install --frozen-lockfile", "CI=true pnpm test"),
        (node("yarn.lock", test="tape"), "yarn install --frozen-lockfile", "CI=true yarn test"),
        (node(test='echo "Error: no test specified" && exit 1'), "npm install --no-package-lock", None),
        (node("package-lock.json", test="echo ok"), "npm ci", None),
        (node("package-lock.json", test="tape", posttest="npm audit"), "npm ci", "CI=true npm test --ignore-scripts"),
        ({"package.json": '{"scripts": {"test": "node --test"}}'}, None, "CI=true npm test"),
        ({"go.mod": "module a", "a_test.go": ""}, None, "go test ./..."),
        ({"go.mod": "module a\nrequire b v1"}, "go mod download", None),
        ({"Cargo.toml": "[dependencies]", "src/lib.rs": "#[test]"}, None, "cargo test --workspace --offline"),
        ({"Cargo.toml": "[dependencies]\nlog = '1'", "src/lib.rs": ""}, "cargo fetch", None),
        ({"Makefile": "all:\ncheck lint: all\n"}, None, "make check"),
        ({"Makefile": "test := 1\n.PHONY: test\n"}, None, None),
        (PYTEST | {"Makefile": "test:\n\ttox"}, PIP + "pytest", RUN_PYTEST),
        (PYTEST | {"test.sh": "pytest"}, PIP + "pytest", ". .venv/bin/activate && sh test.sh"),
        ({"ci/test": "#!/usr/bin/env bash\n", "ci/setup": "#!/bin/sh -e\n"}, "/bin/sh -e ci/setup", "bash ci/test"),
    ],
)
def test_only_what_a_project_has_is_proposed(files, setup, check):
    assert proposal(files) == Proposal(setup, check)


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        ({"uv.lock": 'name = "pytest"'}, "uv sync --frozen"),
        ({"uv.lock": ""}, "uv sync --frozen && uv pip install pytest"),
        ({"poetry.lock": 'name = "pytest"'}, "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction"),
    ],
)
def test_a_lock_file_is_installed_by_its_own_tool(files, ending):
    assert proposal(PYTEST | files).setup.endswith(f"; }} && {ending}")


def test_unittest_is_not_trusted_with_files_that_it_would_miss():
    assert proposal({"tests/a/test_a.py": UNITTEST, "tests/b/test_b.py": UNITTEST}).check == RUN_PYTEST


@pytest.mark.parametrize(
    "files",
    [
        {"test_a.py": UNITTEST},
        {"tests/test_a.py": "import app\n" + UNITTEST, "src/app.py": ""},
        {"tests/__init__.py": "", "tests/a/__init__.py": "", "tests/a/test_a.py": UNITTEST},
    ],
)
def test_a_project_with_nothing_to_install_gets_a_check_that_finds_its_failing_test(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    proposed = proposal(files)
    result = subprocess.run(proposed.check, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert proposed.setup is None
    assert "FAILED (failures=1)" in result.stderr
