"""How much each role sends the model before it has done anything, beside a plain `claude -p`.

One small goal runs on the bundled Claude Code binary, against the scripted model. Then the same binary gets the same
request with its default settings, in the same repository. The figures are the bytes of each conversation's first
request body: they are what is sent, whatever model answers. No model's behaviour is measured.
"""

import os
import subprocess

from ci.benchmarks import Row
from factory.demo.cues import Cue
from factory.demo.model import ScriptedModel, result, say, steps
from factory.domain.run import AGENTS
from factory.runtimes.claude.program import bundled
from tests.support.claude import commit, on_claude, planned
from tests.support.factory import Shop

REQUEST = "Add a --json flag to greet.py, which prints the greeting as a JSON object."
CRITERIA = [
    "`greet.py --json Ada` prints one JSON object with the key `greeting`.",
    "Without the flag nothing changes.",
]
BEFORE = 'import sys\n\nprint(f"Hello, {sys.argv[1]}!")\n'
AFTER = """\
import argparse
import json

parser = argparse.ArgumentParser()
parser.add_argument("name")
parser.add_argument("--json", action="store_true")
options = parser.parse_args()
greeting = f"Hello, {options.name}!"
print(json.dumps({"greeting": greeting}) if options.json else greeting)
"""
TASK = planned(
    "Add a --json flag",
    spec=REQUEST,
    criteria=CRITERIA,
    proofs=["python3 greet.py --json Ada | python3 -m json.tool"],
    scope=["greet.py"],
    covers=["S1", "S2"],
)
PARTS = {
    "boss": lambda cue: [result(title="A --json flag", criteria=CRITERIA)],
    "lead": lambda cue: [result(tasks=[TASK])],
    "coder": lambda cue: commit({"greet.py": AFTER}),
}


def measure(folder):
    with Shop(folder, {"greet.py": BEFORE, "README.md": "# Greet\n"}) as shop, on_claude(shop, **PARTS) as model:
        shop("run", REQUEST, timeout=600)
        default = _default_request(shop)
    first = {Cue.of(request.conversation).role: request.size for request in reversed(model.requests)}
    return [Row(f"{role}'s first request", first[role], "bytes", "claude -p", default, at_most=0.5) for role in AGENTS]


def _default_request(shop):
    (home := shop.folder / "plain-home").mkdir()
    with ScriptedModel(steps(say("Done."))) as model:
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "ANTHROPIC_API_KEY": "a-dummy-key",
            "ANTHROPIC_BASE_URL": model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        command = [bundled(), "-p", REQUEST]
        subprocess.run(command, cwd=shop.repo, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return next(request.size for request in model.requests if request.conversation.tools)
