"""Runs many `factory` commands for the price of one start-up: each is a fork, with real streams and a real exit.

It reads a JSON list of `trial`'s arguments on stdin, and prints the list of its answers.
No command has a terminal, and its stdin is empty.
"""

import gc
import json
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path

from factory.cli import root

PATIENCE = 120


def become(args, home, closed_pipe, errors):
    os.setsid()
    signal.alarm(PATIENCE)
    nothing, (reader, writer) = os.open(os.devnull, os.O_RDWR), os.pipe()
    os.close(reader)
    for number, stream in enumerate((nothing, writer if closed_pipe else nothing, errors.fileno())):
        os.dup2(stream, number)
    os.environ["FACTORY_HOME"], sys.argv = str(home), ["factory", *args]
    root.main()


def state(home):
    """The settings, and how long the log is."""
    with closing(sqlite3.connect(home / "factory.db")) as log:
        return (home / "config.toml").read_text(), log.execute("select max(seq) from events").fetchone()


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))


def trial(args, home, copy_of=None, closed_pipe=False, compare=False, full=False):
    home = Path(home)
    if copy_of:
        shutil.rmtree(home, ignore_errors=True)
        shutil.copytree(copy_of, home, ignore=shutil.ignore_patterns("wake.pipe", "runs"), dirs_exist_ok=True)
    if full:
        fill(home / "ballast")
    before = compare and state(home)
    with tempfile.TemporaryFile() as errors:
        if not (child := os.fork()):
            become(args, home, closed_pipe, errors)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        errors.seek(0)
        return code, errors.read().decode(errors="replace"), compare and state(home) != before


if __name__ == "__main__":
    for module in set(root.MODULES.values()):
        import_module(f"factory.cli.{module}")
    gc.freeze()
    print(json.dumps([trial(**each) for each in json.load(sys.stdin)]))
