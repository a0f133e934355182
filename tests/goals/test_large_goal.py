"""One goal of twenty tasks, with all that can go wrong on the way, on the real Claude Code binary."""

import json

import pytest

from factory.demo.cues import Cue, review
from factory.demo.model import bash, result
from factory.domain.run import AGENTS
from tests.support import repos
from tests.support.claude import commit, cues, done, on_claude, planned

DIAMOND = [
    planned("root"),
    planned("left", after=["root"]),
    planned("right", after=["root"]),
    planned("join", after=["left", "right"]),
]
RIVALS = [planned("tea"), planned("coffee")]
PLAN = [*DIAMOND, *RIVALS, planned("big"), planned("last", after=["big"]), *(planned(f"part-{n}") for n in range(10))]


def boss(cue):
    if "In English" not in cue.conversation.prompt:
        return [result(question="In which language?")]
    return [result(title="Stock the shop", criteria=["Every part is there.", "There is an index."])]


def lead(cue):
    if cue.subject.startswith("T"):
        return [result(action="split", reason="In halves.", tasks=[planned("half-1"), planned("half-2")])]
    if "The index is missing" in cue.conversation.prompt:
        return [result(tasks=[planned("index", covers=["S2"])])]
    return [result(tasks=[task | {"covers": ["S1", "S2"]} for task in PLAN])]


def coder(cue):
    if cue.title == "big":
        return [result(blocked="It is two jobs in one.")]
    if cue.title == "join":
        return [bash("cat left.txt right.txt >join.txt && git add join.txt && git commit -qm Join"), done()]
    if cue.title not in ("tea", "coffee"):
        return commit({f"{cue.title}.txt": f"{cue.title}\n"})
    if cue.round == 1:
        return commit({"menu.txt": f"{cue.title}\n"})
    return [bash("git merge main"), *commit({"menu.txt": "coffee\ntea\n"})]


def pm(cue):
    looked = cue.conversation.results
    gaps = ["The index is missing."] if looked and looked[-1].failed else []
    return [bash("cat index.txt"), review(cue, "Looked for the index.", *gaps)]


def cached_prefixes(model, role):
    """The different things that Claude Code sent before the packet, in this role's first rounds."""
    prefixes = set()
    for request in model.requests:
        if (cue := Cue.of(request.conversation)).role == role and cue.round <= 1:
            body = json.loads(request.body)
            assert "cache_control" in body["system"][-1]
            # Its own first block is a billing header, which the API takes out before it caches.
            prefixes.add(json.dumps([body["tools"], body["system"][1:]]))
    return prefixes


@pytest.mark.slow
def test_a_goal_of_twenty_tasks_runs_to_done_and_every_token_is_accounted_for(shop):
    with on_claude(shop, boss=boss, lead=lead, coder=coder, pm=pm) as model:
        assert "In which language?" in shop.run("Stock the shop", expect=4).stdout
        shop("answer", "G-001", "In English")
        shop("run", timeout=1800)

    goal = shop.json("goal", "show", "G-001")
    titles = {task["id"]: task["title"] for task in goal["tasks"]}
    order = [titles[id] for id in shop.landed()]
    assert (goal["status"], len(order)) == ("done", 20)
    assert sorted(order) == sorted({task["title"] for task in PLAN} - {"big"} | {"half-1", "half-2", "index"})
    assert order.index("last") > max(order.index("half-1"), order.index("half-2"))
    assert repos.git(shop.repo, "show", "main:join.txt") == "left\nright"
    assert repos.git(shop.repo, "show", "main:menu.txt") == "coffee\ntea"
    assert shop.json("scorecard")["overall"]["sent_back"] == {"conflict": 1}
    assert len({cue.conversation.session for cue in cues(model, "boss")}) == 1
    assert [len(cached_prefixes(model, role)) for role in ("coder", "reviewer", "qa", "judge")] == [1] * 4

    cost = shop.json("cost")
    assert cost["total"]["tokens"] == goal["tokens"] == model.usage.tokens
    assert cost["total"]["cached"] == model.usage.cache_read
    assert {role["role"] for role in cost["roles"]} >= set(AGENTS)
    assert cost["total"]["unpriced"] == 0
    shop("audit")
