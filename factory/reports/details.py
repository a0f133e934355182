"""One task or goal in full."""

from factory.domain import gate, ids
from factory.domain.evidence import Evidence
from factory.domain.run import Run
from factory.reports import listings
from factory.reports.listings import Json
from factory.store import Store


def task(store: Store, id: str) -> Json:
    with store.reading():
        found = store.task(id)
        (summary,) = listings.tasks(store, number=ids.number(id))
        return summary | {
            "spec": found.brief.spec,
            "criteria": found.brief.criteria,
            "proofs": found.brief.proofs,
            "scope": found.brief.scope,
            "after": found.after,
            "priority": found.priority,
            "revision": found.revision,
            "branch": found.branch,
            "commit": found.commit,
            "merge": found.merge if found.end == "merged" else None,
            "summary": found.summary,
            "verdicts": found.verdicts,
            "messages": found.messages,
            "runs": listings.runs(store, task=id),
        }


def why(store: Store, id: str) -> Json:
    """Each condition of the gate with its evidence, and the next step. An ended task keeps its old policy."""
    with store.reading():
        found = store.task(id)
        policy = store.policy_at(found.project, found.moved) if found.end else store.project(found.project).policy
        (summary,) = listings.tasks(store, number=ids.number(id))
        runs = store.views.where(Run, "task = ?", id)
        return summary | {
            "conditions": gate.conditions(found, policy),
            "cautions": Evidence.of(found, policy).cautions,
            "running": [f"{run.role} {run.id}" for run in runs if run.ended is None],
            "refused_hosts": sorted({host for run in runs for host in run.refused_hosts}),
        }


def goal(store: Store, id: str) -> Json:
    with store.reading():
        found = store.goal(id)
        (summary,) = listings.goals(store, number=ids.number(id))
        briefs = {each.id: each for each in map(store.task, found.tasks)}
        tasks = [
            row | {"after": briefs[row["id"]].after, "criteria": briefs[row["id"]].brief.criteria}
            for row in listings.tasks(store, -1, goal=id)
        ]
        return summary | {
            "request": found.request,
            "criteria": found.criteria,
            "staffing": found.staffing,
            "gaps": found.gaps,
            "messages": found.messages,
            "tasks": tasks,
        }
