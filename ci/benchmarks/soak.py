"""Many tasks over three projects, while runs and ticks are killed with SIGKILL at random.

SOAK_TASKS (200) sets the size and SOAK_SEED the choice of victims. The agents are scripted, and all else is real. Some
tasks depend on another, fail the check once, are sent back once by the reviewer, or share a file and conflict. A few
have a coder that is blocked, and must end held. About once a second something dies: a run of any kind, its agent,
`factory run` itself, or a second `factory tick` that competes with it.

At the end each task must be on its base exactly once, or held for a reason that the log bears out. The held ones are
then cancelled, after which no workspace or process may be left, and `factory audit` must pass.
"""

import os
import random
import subprocess
import time
from collections import Counter
from contextlib import suppress

import psutil

from ci.benchmarks import Row
from factory.desk import Desk
from factory.domain.task import Brief
from factory.domain.work import MAX_FAULTS
from factory.host import processes
from tests.support import repos
from tests.support.factory import FACTORY, Shop

TASKS, SEED = int(os.environ.get("SOAK_TASKS", "200")), int(os.environ.get("SOAK_SEED", "1"))
KINDS = {3: "red", 7: "rejected", 9: "shared", 11: "dependent", 12: "shared", 17: "blocked"}
"""Of every twenty tasks."""
AGENTS = """
def coder():
    if title == "blocked":
        return {"blocked": "The spec contradicts itself."}
    files = {f"{task['id']}.txt": "BROKEN" if (title, round_number) == ("red", 1) else f"round {round_number}"}
    if title == "shared":
        sh("git merge --abort; git merge -q -X theirs --no-edit main || :")
        files["shared.txt"] = task["id"]
    return commit(files)

def reviewer():
    first_try = Path(f"{task['id']}.txt").read_text() == "round 1"
    return review("Try again.") if title == "rejected" and first_try else review()
"""


def measure(folder):
    with Shop(folder) as shop:
        bases = arrange(shop)
        began = time.monotonic()
        kills = havoc(shop, random.Random(SEED), deadline=began + 120 + 10 * TASKS)
        shop("run", expect=None, timeout=600)
        seconds = time.monotonic() - began
        with shop.store() as store:
            tasks = [store.task(row["id"]) for row in store.query("select id from tasks")]
        landed = Counter(id for repo in bases for id in on_base(repo))
        merged = [task for task in tasks if task.end == "merged" and landed[task.id] == 1]
        held = [task for task in tasks if not task.end and not landed[task.id] and is_rightly_held(shop, task)]
        yield Row(f"{TASKS} tasks over 3 projects", seconds, "s")
        yield from (Row(f"{victim} killed", kills[victim], "times", at_least=1) for victim in ("runs", "ticks"))
        yield Row("merged exactly once", len(merged), "tasks")
        yield Row("held with a true reason", len(held), "tasks")
        yield Row("neither", TASKS - len(merged) - len(held), "tasks", at_most=0)
        for task in held:
            shop("task", "cancel", task.id)
        shop("resume"), shop("run", expect=None)
        yield Row("workspaces left", len(list(shop.home.workspace("").glob("*"))), "folders", at_most=0)
        yield Row("processes left", leftovers(folder), "processes", at_most=0)
        audit = shop("audit", expect=None)
        yield Row(f"`factory audit` {audit.stderr}".strip(), audit.returncode, "as exit code", at_most=0)


def arrange(shop):
    bases = {name: repos.make_repo(shop.folder / name) for name in ("north", "south")} | {"shop": shop.repo}
    own = shop.config["projects"]["shop"]
    shop.configure(projects={name: own | {"repo": str(repo)} for name, repo in bases.items()})
    shop.agents(AGENTS)
    desk, filed = Desk(shop.home), []
    for number in range(TASKS):
        kind = KINDS.get(number % 20, "plain")
        after = [filed[-3]] if kind == "dependent" else []
        filed.append(desk.add_task(list(bases)[number % 3], Brief(kind), after))
    desk.store.close()
    return bases.values()


def havoc(shop, chance, deadline):
    """Until a `factory run` comes to its own end."""
    kills, driver = Counter(), shop.start()
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            assert driver.wait(chance.uniform(0.2, 1.8)) in (0, 4), (shop.folder / "run.log").read_text()[-3000:]
            break
        match chance.choice(["run", "run", "agent", "driver", "tick"]):
            case "driver":
                driver.kill(), driver.wait()
                driver = shop.start()
                kills["ticks"] += 1
            case "tick":
                with subprocess.Popen([*FACTORY, "tick"], env=shop.env) as tick:
                    time.sleep(chance.uniform(0.05, 0.3))
                    kills["ticks"] += tick.poll() is None
                    tick.kill()
            case victim:
                kills["runs"] += kill_a_run(shop, chance, whole=victim == "run")
    driver.kill(), driver.wait()
    return kills


def kill_a_run(shop, chance, whole):
    with shop.store() as store:
        alive = [run.process for run in store.active_runs() if run.process and processes.is_alive(run.process)]
    with suppress(IndexError, psutil.NoSuchProcess):
        supervisor = psutil.Process(chance.choice(alive).pid)
        (supervisor if whole else chance.choice(supervisor.children())).kill()
        return True
    return False


def on_base(repo):
    return repos.git(repo, "log", "--first-parent", "--format=%(trailers:key=Factory-Task,valueonly)", "main").split()


def is_rightly_held(shop, task):
    """Its coder said that it was blocked, or so many of its runs in a row were killed that it was given up."""
    shown, ends = shop.task(task.id), sorted(shop.runs(task=task.id), key=lambda run: run["ended"] or "")
    if task.brief.title == "blocked" and "contradicts itself" in shown["reason"]:
        return shown["status"] == "held"
    cut_short = sum(run["outcome"] in ("lost", "fault") for run in ends[-2 * MAX_FAULTS :])
    return shown["status"] == "held" and "cut short" in shown["reason"] and cut_short >= MAX_FAULTS


def leftovers(folder):
    """A run's process outlives its last event by a moment."""
    found = psutil.process_iter(["cmdline", "cwd"])
    ours = [each for each in found if str(folder) in f"{each.info['cmdline']} {each.info['cwd']}"]
    return len(psutil.wait_procs(ours, timeout=5)[1])
