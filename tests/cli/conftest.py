import shlex
import sys
from typing import NamedTuple

import pytest

from factory.cli import root


class Answer(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def factory(shop, monkeypatch, capfd):
    """The real entry point, in this process, for commands that start no run. The shop has T-0001 and G-001."""
    monkeypatch.setenv("FACTORY_HOME", str(shop.home.root))
    monkeypatch.chdir(shop.folder)

    def call(line, *more):
        monkeypatch.setattr(sys, "argv", ["factory", *shlex.split(line), *more])
        with pytest.raises(SystemExit) as ended:
            root.main()
        return Answer(ended.value.code, *capfd.readouterr())

    assert call("task add First") == (0, "T-0001\n", "")
    assert call("ask Something") == (0, "G-001\n", "")
    return call
