"""What the invented agents say, and what their invented checks print."""

from collections.abc import Sequence
from pathlib import PurePath

from factory.demo.history.script import Job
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


def _tests(job: Job) -> str:
    return f"tests/test_{PurePath(job.path).stem}.py"


def proof(job: Job) -> str:
    return f"pytest -q {_tests(job)}"


def summary(job: Job) -> str:
    return f"Changed `{job.path}`. {job.accept[0]}"


def evidence(role: str, job: Job) -> str:
    return f"Read `{job.path}` and its callers." if role == "reviewer" else "Tried empty, large and repeated input."


def failure(job: Job) -> str:
    return f"FAILED {_tests(job)}::test_edge_case - AssertionError\n1 failed, 211 passed in 21.40s"


def output(steps: Sequence[Step]) -> str:
    def printed(step: Step) -> str:
        dots = "\n".join("." * min(72, left) for left in range(step.tests or 0, 0, -72))
        return f"$ {step.command}\n{dots}\n{step.tail or f'{step.tests} passed in {step.seconds:.2f}s'}\n"

    return "\n".join(map(printed, steps))


def transcript(role: str, job: Job | None, finished: bool) -> list[Entry]:
    if not job:
        return [Entry("prompt", f"You are the {role}."), Entry("say", "I have read the request and the repository.")]
    criteria = "\n".join(f"- {each}" for each in job.accept)
    entries = [
        Entry("prompt", f"You are the {role}.\n\n# {job.title}\n\n{job.spec}\n\n{criteria}"),
        Entry("say", f"I'll start with `{job.path}`, to see how it works today."),
        Entry("call", job.path, "Read"),
        Entry("output", (job.before if role == "coder" else job.after) or "No such file yet.", "Read"),
    ]
    if role == "coder":
        entries += [Entry("say", f"The change is small. It has to hold that:\n\n{criteria}")]
        entries += [Entry("call", DENIAL.call, "Bash"), Entry("denial", DENIAL.reason, "Bash")] * job.denials
        entries += [Entry("call", job.path, "Edit")]
    if role == "qa" or (role == "coder" and finished):
        entries += [Entry("call", proof(job), "Bash")]
    if finished:
        entries += [Entry("output", "....\n4 passed in 1.20s", "Bash")] if entries[-1].tool == "Bash" else []
        entries += [Entry("say", summary(job) if role == "coder" else "My result follows.")]
    return entries
