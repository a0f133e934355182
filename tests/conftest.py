"""What holds for every test: it cannot see the user's home, logins or git settings, and in CI it cannot be skipped."""

import os
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

PRIVATE = ("GIT_", "ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "GH_", "GITHUB_", "NOMAD_", "XDG_", "FACTORY_")
LONGEST = ("systemd", "nomad", "crash", "goals", "projects", "queue", "demo")
TOOLCHAINS = {
    # These look under HOME unless they are told where their files are.
    "PYENV_ROOT": [".pyenv"],
    "RUSTUP_HOME": [".rustup"],
    "CARGO_HOME": [".cargo"],
    "PIP_CONFIG_FILE": [".config/pip/pip.conf", ".pip/pip.conf"],
    "UV_CONFIG_FILE": [".config/uv/uv.toml"],
    "UV_CACHE_DIR": [".cache/uv"],
    "NPM_CONFIG_USERCONFIG": [".npmrc"],
}

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_configure(config):
    """For the whole run, so that imports and fixtures of wider scope are covered too."""
    patch, scratch = pytest.MonkeyPatch(), tempfile.TemporaryDirectory(prefix="factory-tests-")
    config.add_cleanup(scratch.cleanup)
    config.add_cleanup(patch.undo)
    for name, places in TOOLCHAINS.items():
        for path in (Path.home() / place for place in places):
            if name not in os.environ and os.access(path, os.R_OK):
                patch.setenv(name, str(path))
    for name in [name for name in os.environ if name.startswith(PRIVATE)]:
        patch.delenv(name)
    patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    if (tools := config.rootpath / ".tools/bin").is_dir():
        patch.setenv("PATH", str(tools), prepend=os.pathsep)
    move_home(patch, Path(scratch.name))


@pytest.fixture(autouse=True)
def _scratch_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        move_home(patch, tmp_path_factory.mktemp("user"))
        yield


def move_home(patch, folder):
    (folder / "home").mkdir()
    patch.setenv("HOME", str(folder / "home"))
    patch.setenv("FACTORY_HOME", str(folder / "factory"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


def refuse_skip(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"no test may be skipped in CI: {report.longrepr[-1]}"
    return report


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers finish together."""
    items.sort(key=lambda item: item.path.parent.name not in LONGEST)


def pytest_report_collectionfinish(config, items):
    """ci/test reads this line to install only what the chosen tests need."""
    markers = sorted({marker.name for item in items for marker in item.iter_markers()})
    return [f"markers in use: {' '.join(markers)}"] if config.option.collectonly else []


@pytest.fixture
def shop(tmp_path):
    from tests.support.factory import Shop

    with Shop(tmp_path) as made:
        yield made


@pytest.fixture
def office(shop):
    from tests.support.office import Office

    made = Office(shop)
    with closing(made.store):
        yield made
