"""Preparing a checkout of a repository with 50,000 files and 10,000 commits, beside `git worktree add` of the same.

Ours is all that a supervisor does between getting a job and starting its agent or check, in a project with no `setup`
command. They are taken in turns, and the figures are medians of 3. Removing a checkout is timed on neither side.
The count of checkouts comes from a real task, on a small repository, whose first round the reviewer fails.
"""

import os
import subprocess
import time
from functools import partial

from ci.benchmarks import Row, side_by_side
from factory.domain.config import ProjectConfig
from factory.git.clone import Clone
from factory.runs.jobs import Site, Source
from factory.runs.supervisor.ending import Stop
from factory.runs.supervisor.output import ProgressFile
from factory.runs.supervisor.setup import Setup
from factory.runs.supervisor.shell import Shell
from factory.runs.supervisor.workspace import Workspace
from tests.support import repos
from tests.support.factory import Shop

FILES, COMMITS, TIMES = 50_000, 10_000, 3
REWORK = """
def coder():
    with open(".git/rounds", "a") as rounds:
        print(round_number, file=rounds)
    return commit({"rounds.txt": Path(".git/rounds").read_text()})

def reviewer():
    return review("Once more.") if Path("rounds.txt").read_text() == "1\\n" else review()
"""


def measure(folder):
    repo, clone = large_repository(folder / "large"), Clone(folder / "clone.git")
    commit, place = clone.fetch_branch(repo, "main"), folder / "work"
    site = Site(clone.objects, place, folder / "output", folder / "cache", hidden=(repo,))
    source = partial(Source, ProjectConfig(str(repo)), True, commit, commit, "main")
    coder, other = partial(prepare, source("factory/t-0001"), site), partial(prepare, source(), site)
    worktree = partial(repos.git, repo, "worktree", "add", "--force", "--detach", place, commit)
    theirs, others, first = side_by_side(TIMES, *(partial(afresh, place, each) for each in (worktree, other, coder)))
    yield Row("a coder's checkout", first, "s", "`git worktree add`", theirs, at_most=1.25)
    yield Row("a checkout for a check or any other role", others, "s", "`git worktree add`", theirs, at_most=1.25)
    yield Row("the coder's checkout, made ready for rework", seconds(coder), "s", "`git worktree add`", theirs)
    yield Row("new checkouts for the coder in a rework round", rework(folder / "rework"), "checkouts", at_most=0)


def prepare(source, site):
    with Workspace(source, site) as workspace:
        shell = Shell(600, (), Stop(), ProgressFile(site.output))
        Setup(workspace, None, shell).ensure(new=workspace.prepare(reuse=bool(source.branch)))
        workspace.attach({})


def afresh(place, work):
    subprocess.run(["rm", "-rf", place], check=True)
    os.sync()  # Or one trial would pay for writing out the last one's files.
    return seconds(work)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def large_repository(path):
    """The first commit adds every file, 50 to a folder, and each later one changes one."""

    def file(number, edition):
        text = f"# Module {number}, edition {edition}\n" + "value = 'some source code'\n" * 20
        return f"M 100644 inline part-{number // 2000}/unit-{number // 50}/m{number}.py\ndata {len(text)}\n{text}\n"

    def commit(edition, numbers):
        heading = f"commit refs/heads/main\ncommitter Owner <owner@example.com> {10**9 + edition} +0000\ndata 0\n"
        return heading + "".join(file(number, edition) for number in numbers)

    history = [commit(0, range(FILES)), *(commit(edition, [edition * 7919 % FILES]) for edition in range(1, COMMITS))]
    repos.git(repos.make_repo(path, {}), "fast-import", "--quiet", input="".join(history))
    return path


def rework(folder):
    """The coder notes each round inside `.git`, so a new checkout would forget the first."""
    with Shop(folder) as shop:
        shop.agents(REWORK)
        shop.add()
        shop.run()
        assert len(shop.runs("coder")) == 2
        return 2 - len(repos.git(shop.repo, "show", "main:rounds.txt").split())
