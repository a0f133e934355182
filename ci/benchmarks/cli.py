"""Three commands at 100 tasks, beside the same in Backlog.md: whole processes, piped, taken in turns; medians of 20.

Ours is the installed `factory` script, on the history of _history.py. Backlog.md is its native binary, in a git
repository, with its default settings except that it looks for no remote. Its 100 tasks are copies of one that it wrote
itself. Adding comes last, and takes both from 100 tasks to 121.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

from ci.benchmarks import Row, _history, milliseconds, side_by_side
from tests.support import repos

EXTRAS = ("peers",)
TASKS, TIMES = 100, 20
SCRIPT = Path(sys.executable).with_name("factory")
PAIRS = (
    ("task list", "task list --plain", 0.5),
    ("task show t50", "task view 50 --plain", 0.5),
    ("task add Another --project shop", "task create Another", 1),
)


def measure(folder):
    home, project = _history.home(TASKS, folder), backlog(folder / "backlog")
    for ours, theirs, target in PAIRS:
        peer = partial(milliseconds, ["backlog", *theirs.split()], cwd=project)
        our_time, their_time = side_by_side(TIMES, timer(home, ours), peer)
        yield Row(f"`factory {ours}`", our_time, "ms", f"`backlog {theirs}`", their_time, at_most=target)


def timer(home, command):
    return partial(milliseconds, [SCRIPT, *command.split()], env=environment(home), cwd=home.root)


def environment(home):
    return {**os.environ, "FACTORY_HOME": str(home.root)}


def backlog(project):
    def run(*args):
        return subprocess.check_output(["backlog", *args], cwd=project, stdin=subprocess.DEVNULL, text=True)

    repos.make_repo(project)
    run("init", "shop", "--defaults", "--integration-mode", "none")
    run("config", "set", "remoteOperations", "false")
    run("task", "create", "Tidy up", "--description", "Tidy one file.", "--ac", "It is tidy.")
    (first,) = (project / "backlog/tasks").iterdir()
    for number in range(2, TASKS + 1):
        copy = first.with_name(first.name.replace("task-1", f"task-{number}"))
        copy.write_text(first.read_text().replace("TASK-1", f"TASK-{number}"))
    assert run("task", "list", "--plain").count("Tidy up") == TASKS
    return project
