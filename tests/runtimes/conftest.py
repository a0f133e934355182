import os

import pytest

from factory.demo.model import ScriptedModel, result, steps
from tests.runtimes import players
from tests.runtimes.bench import KEY, Bench


@pytest.fixture
def owner(tmp_path, monkeypatch):
    """A scratch home and an empty environment, so that no client or login of this machine takes part."""
    home = tmp_path / "the owner"
    home.mkdir()
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    return home


@pytest.fixture
def model():
    with ScriptedModel(steps(result(summary="done"))) as model:
        yield model


@pytest.fixture
def bench(tmp_path, owner, model):
    return Bench(tmp_path / "a wörk space", model)


@pytest.fixture
def player(request, bench, monkeypatch):
    """Puts the runtime that `players.on` names on the bench."""
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv(players.KEY_ENV, KEY)
    players.cast(bench, request.param)
    return request.param
