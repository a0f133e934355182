"""The project's own packaging and test set-up."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
WHERE = "from factory.assets import ASSETS; print(ASSETS)"


def run(*command, cwd=None):
    return subprocess.check_output(command, cwd=cwd, text=True).strip()


def assets(root):
    files = (path for folder in ("roles", "hooks") for path in (root / folder).rglob("*") if path.is_file())
    return {str(path.relative_to(root)) for path in files if "__pycache__" not in path.parts}


def test_every_dependency_is_pinned_without_naming_a_host():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    text = (ROOT / "requirements-dev.txt").read_text()
    pins = dict(re.findall(r"^(\S+)==(\S+)", text, re.MULTILINE))
    for wanted in map(Requirement, project["project"]["dependencies"] + project["dependency-groups"]["dev"]):
        assert canonicalize_name(wanted.name) in pins, f"{wanted}: run ci/setup --pin"
        assert pins[canonicalize_name(wanted.name)] in wanted.specifier
    assert "://" not in text


def test_an_editable_install_reads_the_checkouts_own_roles(tmp_path):
    assert run(sys.executable, "-c", WHERE, cwd=tmp_path) == str(ROOT)


def test_a_wheel_built_from_the_sdist_holds_the_roles_and_hooks(tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    [sdist] = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        [top] = {name.split("/")[0] for name in archive.getnames()}
    run("tar", "xf", sdist, cwd=tmp_path)
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=tmp_path / top)
    with zipfile.ZipFile(*tmp_path.glob("*.whl")) as wheel:
        wheel.extractall(tmp_path / "wheel")
    assert assets(tmp_path / "wheel/factory/_assets") == assets(ROOT) != set()


@pytest.mark.slow
def test_an_install_from_a_local_git_url_finds_its_assets(tmp_path):
    repo, python = tmp_path / "repo", tmp_path / "venv/bin/python"
    shutil.copytree(ROOT, repo, ignore=shutil.ignore_patterns(".git", ".venv", ".tools", ".*_cache"))
    run("sh", "-c", "git init -q && git add -A && git -c user.name=a -c user.email=a@b commit -qm a", cwd=repo)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    run(sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", f"git+file://{repo}")
    assert assets(Path(run(python, "-c", WHERE, cwd=tmp_path))) == assets(repo) != set()


@pytest.mark.slow
def test_tests_see_no_credentials_and_cannot_be_skipped_in_ci(tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text(
        "import os, pytest\n"
        "def test_skips(): pytest.skip('no')\n"
        f"def test_is_alone(): assert 'GH_TOKEN' not in os.environ and os.environ['HOME'] != {os.environ['HOME']!r}\n"
    )
    env = os.environ | {"CI": "true", "GH_TOKEN": "dummy"}
    result = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "no test may be skipped in CI" in result.stdout
    assert "1 failed, 1 passed" in result.stdout
