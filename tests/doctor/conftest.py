import json
import os
from pathlib import Path

import pytest

from factory.runtimes.claude.program import bundled


@pytest.fixture
def doctor(shop):
    """Runs `factory doctor` with an empty environment, and gives its diagnoses by name."""
    shop.env = {"PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"], "FACTORY_HOME": str(shop.home.root)}

    def run(*options, expect=0):
        return {each["name"]: each for each in json.loads(shop("doctor", "--json", *options, expect=expect).stdout)}

    return run


@pytest.fixture
def claude(shop):
    """Makes the bundled Claude Code the runtime."""

    def use(**settings):
        shop.configure(runtime="claude", runtimes={"claude": {"command": [str(bundled())], **settings}})

    return use


@pytest.fixture
def program(tmp_path):
    def make(name, script):
        (path := Path(tmp_path, "programs", name)).parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return make
