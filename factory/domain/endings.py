"""What follows when a run ends with no result to use."""

from factory.domain import facts
from factory.domain.facts import Fact
from factory.domain.run import Outcome, Run
from factory.domain.work import FACTORY, Hold


def consequences(run: Run, outcome: Outcome, detail: str) -> list[Fact]:
    """The machine's and the API's failures cost no round: the plan backs off and tries again. An agent's own do."""
    if outcome not in ("invalid", "unfinished", "stuck", "overspent") or not (run.task or run.goal):
        return []
    if run.role == "coder":
        return [facts.RoundWasted(detail)]
    return [stalled(run, Hold(FACTORY, f"its {run.role} ({run.id}) gave no usable result: {detail}"))]


def stalled(run: Run, hold: Hold) -> Fact:
    """A lead or director who cannot rule on an escalation passes it up."""
    if run.task and run.role in ("lead", "director"):
        return facts.Ruled(run.role, hold.reason, resumes=False)
    return facts.Held(hold)
