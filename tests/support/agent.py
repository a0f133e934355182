"""A `command` agent that passes everything. A test overrides a role by defining a function of that name after it."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

packet = json.load(sys.stdin)
task = packet["task"] or {}
title, prompt = task.get("title"), packet["prompt"]
round_number = int(found[1]) if (found := re.search(r"^# Coder: \S+, round (\d+)", prompt, re.MULTILINE)) else 0


def sh(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout.strip()


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def commit(files):
    write(files)
    sh("git add -A && git commit -q --allow-empty -m Work")
    return done()


def done(**more):
    return {"status": "done", "summary": f"Did {title}.", **more}


def review(*blockers, met=True):
    criteria = [{"id": each["id"], "met": met, "evidence": "Seen."} for each in (task or packet["goal"])["criteria"]]
    findings = [{"severity": "blocker", "text": text} for text in blockers]
    return {"summary": "Looked.", "findings": findings, "criteria": criteria}


def wait_for(signal):
    """Until the test calls `shop.signal(signal)`."""
    print("waiting for", signal, flush=True)
    while not Path(sys.argv[1]).with_name("signals").joinpath(signal).exists():
        time.sleep(0.02)


def planned(key, **more):
    return {"key": key, "title": key, "spec": f"Build {key}.", "criteria": ["It works."], "covers": ["S1"], **more}


def boss():
    return {"title": packet["goal"]["request"][:60], "criteria": ["It works."]}


def director():
    if task:
        return {"action": "escalate", "reason": "Only the owner can say."}
    return {"coder_tier": "standard", "parallelism": 4, "budget_usd": 50}


def lead():
    return {"action": "escalate", "reason": "Beyond me."} if task else {"tasks": [planned("build")]}


def coder():
    return commit({f"{task['id']}.txt": f"round {round_number}\n"})


def reviewer():
    return review()


def qa():
    return review()


def pm():
    return review()


def judge():
    return {"decision": "merge", "reason": "Sound."}


if __name__ == "__main__":
    exec(Path(sys.argv[1]).read_text())
    answer = globals()[packet["role"]]()
    print(answer if isinstance(answer, str) else json.dumps(answer))
