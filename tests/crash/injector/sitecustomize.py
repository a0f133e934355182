"""Loaded by each of the factory's processes, through PYTHONPATH: notes every side effect, and dies at chosen ones.

A point is `before` or `after` an effect. An effect is named by who has it, what it is and the calls that led to it, so
the name is the same from one life to the next. In the folder $KILLS, `wanted` lists the points to die at, once each,
`passed` those that were reached, `died` those that were used, and `written` the coder's files at each death.
"""

import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

MAX_DEATHS = 3
"""Of runs, in one life: more faults in a row would rightly call for the owner."""
GIT_READS = {
    *("cat-file", "check-attr", "check-ignore", "check-ref-format", "diff", "diff-files", "diff-index", "diff-tree"),
    *("for-each-ref", "log", "ls-files", "ls-remote", "ls-tree", "merge-base", "rev-list", "rev-parse", "show"),
    *("show-ref", "status", "symbolic-ref", "version", "worktree"),
}
connect, Popen = sqlite3.connect, subprocess.Popen


@cache
def role_of(run):
    with closing(connect(Path(os.environ["FACTORY_HOME"], "factory.db"))) as database:
        query = "select role, record ->> '$.order.commit' = record ->> '$.order.base' from runs where id = ?"
        role, on_base = database.execute(query, (run,)).fetchone()
    return f"{role} of the base" if on_base else role


def effect(what):
    calls, frame = [], sys._getframe()
    while frame := frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("factory.") and frame.f_code.co_name[0] != "<":
            calls.append(frame.f_code.co_name)
    who = role_of(sys.orig_argv[-1]) if "factory.runs" in sys.orig_argv else "tick"
    return f"{who}: {what}, in {' < '.join(calls)}"


def reach(point):
    folder = Path(os.environ["KILLS"])
    with (folder / "passed").open("a") as passed:
        fcntl.flock(passed, fcntl.LOCK_EX)
        print(point, file=passed, flush=True)
        wanted, died = ((folder / name).read_text().splitlines() for name in ("wanted", "died"))
        spare = " tick: " in point or sum(" tick: " not in death for death in died) < MAX_DEATHS
        if point in wanted and point not in died and spare:
            files = [name for _, _, names in os.walk(Path(os.environ["FACTORY_HOME"], "work")) for name in names]
            with (folder / "written").open("a") as written, (folder / "died").open("a") as deaths:
                print(*(name for name in files if name.endswith(".work")), file=written)
                print(point, file=deaths)
            os.kill(os.getpid(), signal.SIGKILL)


class Connection(sqlite3.Connection):
    events = ()

    def execute(self, sql, params=()):
        if sql.startswith("insert into events"):
            started = params.kind == "run_started"
            self.events += (f"run_started {params.event.fact.order.role}" if started else params.kind,)
        return super().execute(sql, params)

    def commit(self):
        events, self.events = self.events, ()
        if events:
            reach(f"before {(name := effect('log ' + ' and '.join(events)))}")
        super().commit()
        if events:
            reach(f"after {name}")

    def rollback(self):
        self.events = ()
        super().rollback()


def git_verb(argv):
    words = iter(argv[argv.index("git") + 1 :])
    for word in words:
        if word in ("-c", "-C"):
            next(words)
        elif not word.startswith("-"):
            return word
    return "version"


class Process(Popen):
    """Git has had its effect when it ends; any other program, when it has started."""

    unfinished = None

    def __init__(self, args, *more, **options):
        argv = list(map(str, args))
        verb = git_verb(argv) if "git" in argv else None
        program = role_of(argv[-1]) if "factory.runs" in argv else Path(argv[0]).name
        name = effect(f"git {verb}" if verb else f"spawn {program}")
        if verb in GIT_READS or " in try_out < " in name:  # The second is a probe of the sandbox.
            name = None
        if name:
            reach(f"before {name}")
        super().__init__(args, *more, **options)
        if verb:
            self.unfinished = name
        elif name:
            reach(f"after {name}")

    def wait(self, timeout=None):
        status = super().wait(timeout)
        name, self.unfinished = self.unfinished, None
        if name:
            reach(f"after {name}")
        return status


if {"factory", "factory.runs"} & set(sys.orig_argv):
    sqlite3.connect = lambda *args, **options: connect(*args, **options, factory=Connection)
    subprocess.Popen = Process
