"""One task from `factory task add` to merged, beside the same four Claude Code runs and check started bare.

Both use the real binary and one scripted model, which gives five replies in each run and takes 2 s over each. The bare
runs get the factory's own packets, tools and switches, but no checkout, sandbox, guard, log or merge; reviewer and QA
run in parallel there too. The factory's time runs until `factory run` exits, so it includes the cleaning up.
Each is measured once, since 30 s of it is the model's fixed delay.
"""

import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from ci.benchmarks import Row
from factory.demo.model import bash
from factory.guard.roles import load_role
from factory.runtimes.claude.program import bundled
from factory.runtimes.claude.runtime import MODELS, PREAMBLE, SWITCHES
from tests.support import repos
from tests.support.claude import AGREEABLE, on_claude
from tests.support.factory import CHECK, Shop

ROLES = ("coder", "reviewer", "qa", "judge")
REPLIES, SECONDS = 5, 2
LOOKS = ("git status --short", "git log --oneline -3", "cat README.md", "ls")


def measure(folder):
    with Shop(folder) as shop, on_claude(shop, **{role: unhurried(role) for role in ROLES}) as model:
        subprocess.run([bundled(), "--version"], env={"HOME": os.environ["HOME"]}, check=True, stdout=subprocess.PIPE)
        ours = seconds(model, through_the_factory, shop)
        assert shop.status() == "merged", shop.task()
        packets = {role: shop.packet(shop.runs(role)[0]) for role in ROLES}
        theirs = seconds(model, bare, repos.make_repo(folder / "bare"), packets, model.url)
    yield Row("a task, from `task add` to merged", ours, "s", "its four runs and check, bare", theirs, at_most=1.15)


def unhurried(role):
    def part(cue):
        replies = [*map(bash, LOOKS), *AGREEABLE[role](cue)][-REPLIES:]
        return [reply.after(SECONDS) for reply in replies]

    return part


def seconds(model, work, *args):
    model.requests.clear()
    start = time.perf_counter()
    work(*args)
    took = time.perf_counter() - start
    assert len(model.requests) == len(ROLES) * REPLIES, len(model.requests)
    failed = [result for request in model.requests for result in request.conversation.results if result.failed]
    assert not failed, failed[0]
    return took


def through_the_factory(shop):
    shop.add()
    shop.run()


def bare(repo, packets, url):
    def run(role):
        claude(repo, packets[role], url)

    run("coder")
    subprocess.run(CHECK, shell=True, cwd=repo, check=True)
    with ThreadPoolExecutor() as pool:
        list(pool.map(run, ("reviewer", "qa")))
    run("judge")


def claude(repo, packet, url):
    role = load_role(packet["role"])
    options = {
        "model": MODELS[role.tier],
        "system-prompt": f"{PREAMBLE}\n\n{packet['instructions']}",
        "json-schema": json.dumps(packet["schema"]),
        "tools": ",".join(role.tools),
        "allowed-tools": ",".join(role.tools),
        "permission-mode": "default",
        "setting-sources": "",
    }
    env = SWITCHES | {
        "PATH": os.environ["PATH"],
        "HOME": tempfile.mkdtemp(dir=repo.parent),
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": "a-dummy-key",
        **{f"GIT_{who}_{what}": "coder" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
    }
    argv = [bundled(), "--print", "--strict-mcp-config", *(f"--{name}={value}" for name, value in options.items())]
    subprocess.run(argv, input=packet["prompt"], text=True, cwd=repo, env=env, check=True, stdout=subprocess.PIPE)
