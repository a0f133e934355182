"""What each role answers. Reviewers and judges never read the code: they approve anything, or object at random."""

from factory.domain.packet import GoalBrief, Packet, TaskBrief
from tests.simulation.forge import SHARED

FLAWS = ("BROKEN", "BROKEN", "UGLY", "LEFT", "LEFT", "RIGHT", "RIGHT", "SECRET", "<<<<<<<", "HUGE")
PROTECTED = "CLAUDE.md"


class Agent:
    def __init__(self, world, run):
        self.chaos, self.run, self.history = world.chaos, run, world.forges[run.project].history
        self.task = task = world.store.task(run.task) if run.task else None
        goal = world.store.goal(run.goal) if run.goal else None
        self.packet = Packet(
            run.role,
            run.id,
            goal and GoalBrief(goal.id, goal.title, goal.request, goal.criteria),
            task and TaskBrief(task.id, task.brief.title, task.brief.spec, task.brief.criteria),
            *("", "", "", {}),
        )
        self.head = None
        """The commit that a coder leaves."""
        self.meant = None
        """What it truly said of the commit: "pass", "fail" or "rereview"."""

    def answer(self):
        if self.chaos.strikes("blocked"):
            return {"blocked": "I cannot"}
        if self.task and self.run.role in ("lead", "director"):
            return self.ruling()
        return getattr(self, self.run.role)()

    def boss(self):
        if self.chaos.strikes("objection"):
            return self.chaos.choice(({"question": "Which way?"}, {"duplicate_of": "G-001"}))
        return {"title": "A goal", "criteria": ["It works."]}

    def director(self):
        choose = self.chaos.choice
        return {"coder_tier": "standard", "parallelism": choose((1, 4)), "budget_usd": choose((6, 1000))}

    def lead(self):
        return {"tasks": self._plan()}

    def _plan(self):
        keys = [f"{self.run.id}-{n}" for n in range(self.chaos.choice((1, 1, 2)))]
        return [
            {"key": key, "title": key, "spec": key, "criteria": ["It works."], "covers": ["S1"]}
            | {"after": keys[: self.chaos.randint(0, n)], "proofs": [f"has {key}"]}
            for n, key in enumerate(keys)
        ]

    def ruling(self):
        action = self.chaos.choice(("clarify", "stronger", "split", "escalate"))
        tasks = self._plan() if action == "split" else []
        return {"action": action, "reason": "So.", "spec": f"as {self.run.id} put it", "tasks": tasks}

    def coder(self):
        chaos, history, order = self.chaos, self.history, self.run.order
        self.head = start = order.commit or order.base
        if any(not verdict.passed for verdict in self.task.verdicts) and chaos.strikes("dispute"):
            return {"status": "dispute", "summary": "It is fine."}
        if chaos.strikes("idle coder"):  # No commit, an empty one, or a return to a tree that was turned down.
            earlier = chaos.choice([start, *(verdict.commit for verdict in self.task.verdicts)])
            self.head = chaos.choice((start, history.commit(history.files(earlier), start, message=self.run.id)))
            return {"status": "done"}
        own = self.task.brief.title
        files = {own: f"by {self.run.id}"}
        if chaos.strikes("bad code"):
            path = chaos.choice((own, own, own, own, SHARED, SHARED, PROTECTED, "elsewhere"))
            files[path] = f"{chaos.choice(FLAWS) if path == own else 'text'} by {self.run.id}"
            if path == "elsewhere":
                del files[own]
        parents = (start,) if history.contains(order.base, start) else (start, order.base)
        self.head = history.commit(history.files(order.base) | files, *parents)
        return {"status": "done", "summary": "Done.\n\nFactory-Task: T-9999"}

    def reviewer(self):
        criteria = [
            {"id": c.id, "met": True, "evidence": "Seen."} for c in (self.packet.task or self.packet.goal).criteria
        ]
        review = {"summary": "I approve.", "findings": [], "criteria": criteria}
        if self.chaos.strikes("invalid result"):
            return review | self.chaos.choice(({"criteria": []}, {"criteria": [criteria[0] | {"met": "false"}]}))
        self.meant = "fail" if self.chaos.strikes("objection") else "pass"
        blocker, unmet = {"severity": "blocker", "text": "Wrong."}, criteria[0] | {"met": False}
        objection = self.chaos.choice(({"findings": [blocker]}, {"criteria": [unmet]}))
        return review | objection if self.meant == "fail" else review

    qa = pm = reviewer

    def judge(self):
        contrary = self.run.order.dispute or self.chaos.strikes("objection")
        decision = self.chaos.choice(("merge", "reject", "hold", "rereview", "rereview")) if contrary else "merge"
        verdicts = {} if self.run.order.dispute else {"merge": "pass", "reject": "fail"}
        self.meant = (verdicts | {"rereview": "rereview"}).get(decision)
        return {"decision": decision, "reason": "So."}
