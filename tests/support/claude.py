"""A Shop whose agents are the real Claude Code binary. Only the model is scripted, a function for each role:

    def coder(cue):  # cue.role, .subject, .round, .title, .criteria, .conversation
        return [bash("git push"), *commit({"a.txt": "a"})]

    with on_claude(shop, coder=coder) as model:
        shop.run("Add a file")
    assert cues(model, "coder")[-1].round == 1

The replies are given in order after each prompt, and the last one repeats. A role that is not named passes everything.
"""

import shlex
from contextlib import contextmanager
from pathlib import PurePath

from factory.demo.cues import Cue, play, review
from factory.demo.model import ScriptedModel, bash, result
from factory.runtimes.claude.program import bundled


def commit(files):
    writes = [
        f"mkdir -p {shlex.quote(str(PurePath(name).parent))} && printf %s {shlex.quote(text)} >{shlex.quote(name)}"
        for name, text in files.items()
    ]
    return [bash(" && ".join([*writes, "git add -A", "git commit -q --allow-empty -m Work"])), done()]


def done(**more):
    return result(**{"status": "done", "summary": "Did it.", **more})


def planned(key, **more):
    return {"key": key, "title": key, "spec": f"Build {key}.", "criteria": ["It works."], "covers": ["S1"], **more}


def approve(cue):
    return [review(cue, "Seen.")]


def or_escalate(**fields):
    """For the lead and the director, who also rule on stalled tasks."""
    ruling = result(action="escalate", reason="Only the owner can say.")
    return lambda cue: [ruling if cue.subject.startswith("T") else result(**fields)]


AGREEABLE = {
    "boss": lambda cue: [result(title="Do as asked", criteria=["It works."])],
    "director": or_escalate(coder_tier="standard", parallelism=4, budget_usd=50),
    "lead": or_escalate(tasks=[planned("build")]),
    "coder": lambda cue: commit({f"{cue.subject}.txt": f"round {cue.round}\n"}),
    "reviewer": approve,
    "qa": approve,
    "judge": lambda cue: [result(decision="merge", reason="Sound.")],
    "pm": approve,
}


@contextmanager
def on_claude(shop, **parts):
    """Make the bundled binary the shop's runtime, named `claude`. Its command agents stay, as `scripted`."""
    with ScriptedModel(play(AGREEABLE | parts)) as model:
        shop.env["ANTHROPIC_API_KEY"] = "a-dummy-key"
        claude = {"command": [str(bundled())], "base_url": model.url}
        shop.configure(runtime="claude", runtimes=shop.config["runtimes"] | {"claude": claude})
        yield model


def cues(model, role=None):
    """One for each request that the model has had, oldest first."""
    return [cue for request in model.requests if role in (None, (cue := Cue.of(request.conversation)).role)]
