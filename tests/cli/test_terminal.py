"""The CLI in a real bash, and with the streams that a script may leave it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# What readline does at a Tab: set the words, call the registered function, and read its reply.
TAB = """
eval "$(_FACTORY_COMPLETE=bash_source factory)"
compopt() { COMPREPLY=("<$2>"); }
for line; do
    read -ra COMP_WORDS <<<"$line"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMPREPLY=()
    _factory_completion factory
    echo "${COMPREPLY[@]}"
done
"""


def bash(shop, script, *args):
    env = shop.env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{shop.env['PATH']}", "LC_ALL": "C.UTF-8"}
    argv = ["bash", "--norc", "-c", script, "bash", *args]
    done = subprocess.run(argv, env=env, cwd=shop.folder, stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode("latin-1").splitlines()


def test_bash_completes_commands_options_ids_projects_settings_and_paths(factory, shop):
    offered = {
        "factory unfr": "unfreeze",
        "factory --ver": "--version",
        "factory task ca": "cancel",
        "factory why t": "T-0001",
        "factory task add Next --project s": "shop",
        "factory config set projects.shop.ch": "projects.shop.check",
        "factory project add o": "<default>",
    }
    assert bash(shop, TAB, *offered) == list(offered.values())


@pytest.mark.slow
def test_completion_makes_no_factory_and_is_silent_about_a_broken_one(shop):
    assert bash(shop, TAB, "factory why t") == [""]
    assert not shop.home.database.exists()
    shop.home.database.write_text("rubbish")
    shop.home.config.write_text("rubbish")
    assert bash(shop, TAB, "factory why t", "factory config get m") == ["", ""]


def test_a_closed_stream_counts_as_empty(factory, shop):
    said = bash(shop, "factory log --json >&- && factory audit 2>&- >/dev/null && { factory ask - <&- 2>&1; echo $?; }")
    assert said == ["factory: the request is empty", "2"]


def test_a_character_that_the_locale_lacks_does_not_stop_a_listing(factory, shop):
    factory("task add", "Café 日本")
    assert "Café ??" in bash(shop, "PYTHONIOENCODING=latin-1 factory task list")[-1]
