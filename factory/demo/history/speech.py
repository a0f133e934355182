"""What the invented agents say, and what their invented checks print."""

from collections.abc import Sequence
from pathlib import PurePath

from factory.demo.history.script import Sketch
from factory.domain.checks import Step
from factory.domain.facts import Denied
from factory.domain.transcript import Entry

DENIAL = Denied(
    "Bash", "git push origin HEAD", "Only the gate lands changes. Commit your work, and it will be reviewed."
)
VERDICTS = {
    "reviewer": "It does what the task asks, in the style of the code around it.",
    "qa": "I ran it with inputs that its tests do not cover, and it held.",
    "judge": "The evidence covers every criterion, and nothing unrequested changed.",
}


def _tests(sketch: Sketch) -> str:
    return f"tests/test_{PurePath(sketch.path).stem}.py"


def proof(sketch: Sketch) -> str:
    return f"pytest -q {_tests(sketch)}"


def summary(sketch: Sketch) -> str:
    return f"Changed `{sketch.path}`. {sketch.accept[0]}"


def evidence(role: str, sketch: Sketch) -> str:
    return f"Read `{sketch.path}` and its callers." if role == "reviewer" else "Tried empty, large and repeated input."


def failure(sketch: Sketch) -> str:
    return f"FAILED {_tests(sketch)}::test_edge_case - AssertionError\n1 failed, 211 passed in 21.40s"


def output(steps: Sequence[Step]) -> str:
    def printed(step: Step) -> str:
        dots = "\n".join("." * min(72, left) for left in range(step.tests or 0, 0, -72))
        return f"$ {step.command}\n{dots}\n{step.tail or f'{step.tests} passed in {step.seconds:.2f}s'}\n"

    return "\n".join(map(printed, steps))


def transcript(role: str, sketch: Sketch | None, finished: bool) -> list[Entry]:
    if not sketch:
        return [Entry("prompt", f"You are the {role}."), Entry("say", "I have read the request and the repository.")]
    criteria = "\n".join(f"- {each}" for each in sketch.accept)
    entries = [
        Entry("prompt", f"You are the {role}.\n\n# {sketch.title}\n\n{sketch.spec}\n\n{criteria}"),
        Entry("say", f"I'll start with `{sketch.path}`, to see how it works today."),
        Entry("call", sketch.path, "Read"),
        Entry("output", (sketch.before if role == "coder" else sketch.after) or "No such file yet.", "Read"),
    ]
    if role == "coder":
        entries += [Entry("say", f"The change is small. It has to hold that:\n\n{criteria}")]
        entries += [Entry("call", DENIAL.call, "Bash"), Entry("denial", DENIAL.reason, "Bash")] * sketch.denials
        entries += [Entry("call", sketch.path, "Edit")]
    if role == "qa" or (role == "coder" and finished):
        entries += [Entry("call", proof(sketch), "Bash")]
    if finished:
        entries += [Entry("output", "....\n4 passed in 1.20s", "Bash")] if entries[-1].tool == "Bash" else []
        entries += [Entry("say", summary(sketch) if role == "coder" else "My result follows.")]
    return entries
