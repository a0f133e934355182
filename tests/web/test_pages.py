"""What the pages and their twins say."""

import os
import subprocess
import time

import msgspec
import pytest

from factory.demo import history
from factory.domain import facts
from factory.domain.errors import BadInput
from factory.domain.progress import Progress
from factory.domain.run import Order, Worker
from factory.domain.task import Brief
from factory.domain.work import About
from factory.reports import browse, overview
from factory.reports.browse import Scope
from factory.web.visit import twin_of
from tests.support.factory import FACTORY


def every(site, path, key):
    """The rows of all of a listing's pages."""
    page = site.json(path)
    rows = page[key]
    while page["older"]:
        page = site.json(f"{path}&before={page['older']}")
        rows += page[key]
    return rows


def test_each_page_has_a_twin_and_says_that_the_demo_is_fictional(demo):
    for path in demo.tour().values():
        page = demo.get(path)
        assert page.status == 200 and "Fictional history" in page.text
        assert f'href="{twin_of(path)}"' in page.text
        assert demo.json(twin_of(path))


def test_the_demos_history_passes_the_audit_and_the_log_page_says_so(demo, demo_home):
    subprocess.run([*FACTORY, "audit"], env={**os.environ, "FACTORY_HOME": str(demo_home.root)}, check=True)
    assert "The last audit passed" in demo.get("/log").text


def test_a_history_is_never_written_over_a_factory(demo_home):
    with pytest.raises(BadInput, match="already holds"):
        history.write(demo_home)


def test_the_overview_starts_with_what_needs_the_owner(demo):
    page, state = demo.get("/").text, demo.json("/index.json")
    assert [need["command"].split()[1] for need in state["needs"]] == ["answer", "approve"]
    assert page.index("2 things need you") < page.index(state["needs"][1]["command"]) < page.index("At work")
    assert {agent["light"] for agent in state["agents"]} == {"working", "waiting"}
    assert [bool(task["run"]) for task in state["queue"]] == [True, False]


def test_paging_gives_every_task_once_newest_first(demo):
    ids = [task["id"] for task in every(demo, "/tasks.json?q=", "tasks")]
    assert len(ids) > 2 * browse.SIZE
    assert ids == [f"T-{number:04}" for number in range(len(ids), 0, -1)]


def test_search_takes_words_or_an_id_and_no_wildcards(demo):
    def found(words):
        return [task["title"] for task in demo.json(f"/tasks.json?q={words}")["tasks"]]

    assert found("CHECKOUT+redeem") == ["Redeem a gift card at checkout"]
    assert found("_") == ["Drop the unused legacy_orders table"]
    assert found("%25") == found("'") == []
    assert len(found("t7")) == 1


@pytest.mark.parametrize("scope", ["project=docs-site", "org=growth"])
def test_a_project_or_an_org_narrows_every_page(demo, scope):
    state = demo.json(f"/index.json?{scope}")
    rows = [*state["agents"], *state["merged"]]
    for name, key in (("tasks", "tasks"), ("goals", "goals"), ("agents", "runs"), ("log", "events")):
        rows += demo.json(f"/{name}.json?{scope}")[key]
    assert {row["project"] for row in rows} == {"docs-site"}
    assert state["needs"] == state["queue"] == []
    merged = every(demo, f"/tasks.json?status=merged&{scope}", "tasks")
    assert sum(week["merged"] for week in demo.json(f"/insights.json?period=13w&{scope}")["series"]) == len(merged)
    assert f'href="/tasks?{scope}"' in demo.get(f"/?{scope}").text


@pytest.mark.parametrize(("period", "bars"), [("7d", 7), ("30d", 30), ("13w", 13)])
def test_the_charts_add_up_to_the_totals(demo, period, bars):
    data = demo.json(f"/insights.json?period={period}")
    assert len(data["series"]) == bars
    assert sum(each["merged"] for each in data["series"]) == data["quality"]["overall"]["merged"] > 0
    assert sum(each["tokens"] for each in data["series"]) == data["cost"]["total"]["tokens"]
    assert f"Dollars a {data['each']}" in demo.get(f"/insights?period={period}").text


def test_a_scan_finds_the_same_rows_as_a_lookup(store, coder, monkeypatch):
    store.append(About("shop", None, "T-0002"), facts.TaskFiled(Brief("Theirs"), org="growth"))
    store.append(About("shop", "G-001"), facts.Requested("Grow", "growth"))
    for size in (0, 100):
        monkeypatch.setattr(browse, "FEW", size)
        assert [row["seq"] for row in browse.events(store, Scope(org="growth"), None, None, None).rows] == [4, 3]
        assert [row["id"] for row in browse.work(store, "task", Scope(), None, "door", None).rows] == ["T-0001"]


def test_a_dormant_orgs_log_costs_no_more_as_others_go_on(store, monkeypatch):
    def look(before=None):
        steps = []
        store.connection.set_progress_handler(lambda: steps.append(1), 1)
        return [row["seq"] for row in browse.events(store, Scope(org="old"), None, None, before).rows], len(steps)

    monkeypatch.setattr(browse, "FEW", 1)
    for number, org in enumerate(["old", "old", None], 1):
        store.append(other := About("shop", None, f"T-{number:04}"), facts.TaskFiled(Brief("Work"), org=org))
    store.append(other._replace(task="T-0001"), facts.Said("owner", "A late word"))
    store.append(other, *[facts.Said("owner", "More")] * 10)
    found, steps = look()
    store.append(other, *[facts.Said("owner", "More")] * 500)
    assert (found, look(before=4)[0]) == ([4, 2, 1], [2, 1])
    assert look()[1] < 2 * steps


@pytest.mark.parametrize(
    "page",
    [
        lambda store, scope: overview.merged(store, scope),
        lambda store, scope: browse.runs(store, scope, "coder", None).rows,
        lambda store, scope: browse.events(store, scope, "merged", None, None).rows,
    ],
    ids=["merged", "runs of a role", "events of a kind"],
)
def test_a_small_orgs_page_costs_no_more_as_others_go_on(store, page):
    def merge(org):
        task = About("shop", task=store.next_id("task"))
        store.append(task, facts.TaskFiled(Brief("Work"), org=org))
        run = task._replace(run=store.next_id("run"))
        store.append(run, facts.RunStarted(Order("coder")), facts.RunEnded("coder", "done"))
        store.append(task, facts.Merged("a" * 40))

    def steps():
        taken = []
        store.connection.set_progress_handler(lambda: taken.append(1), 1)
        assert len(page(store, Scope(org="small"))) == 1
        store.connection.set_progress_handler(None, 1)
        return len(taken)

    merge("small")
    alone = steps()
    with store.transaction():
        for _ in range(100):
            merge(None)
    assert steps() < 2 * alone


def test_a_runs_worker_is_named_once_it_has_one(site, store, coder):
    assert "worker" not in site.get("/runs/r1").text
    store.append(coder, facts.Placed(Worker("1f2e", "<rack-7>")))
    for path in ("/", "/runs/r1", "/log"):
        assert "&lt;rack-7&gt;" in site.get(path).text
    store.append(coder, facts.RunEnded("coder", "done"))
    assert "&lt;rack-7&gt;" in site.get("/agents").text


def test_a_tasks_page_has_its_gate_rounds_findings_diff_and_output(demo):
    path = demo.tour()["task"]
    task, page = demo.json(twin_of(path))["task"], demo.get(path).text
    assert all(condition["met"] for condition in task["conditions"])
    assert len(task["timeline"]) == 2
    for words in ("9 of 9 met", "<strong>-$20</strong>", "def total(basket, card=None):", "212 passed"):
        assert words in page


def test_the_log_filters_by_kind_and_record(demo):
    id = demo.tour()["task"].rpartition("/")[2]
    events = demo.json(f"/log.json?kind=denied&about={id}")["events"]
    assert [(event["kind"], event["task"]) for event in events] == [("denied", id)] * 2


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/tasks/T-99999", 404),
        ("/goals/T-0001", 400),
        ("/runs/R-99999", 404),
        ("/tasks?status=nope", 400),
        ("/tasks?before=-1", 400),
        (f"/tasks?before={'9' * 30}", 400),
        (f"/tasks?q={'x' * 300}", 400),
        ("/log?about=what", 400),
        ("/insights?period=1d", 400),
        ("/runs/R-00001?from=x", 400),
        ("/runs/R-00001?from=999999999999999", 200),
        ("/tasks?q=%00%ff", 200),
        ("/insights?project=unknown", 200),
    ],
)
def test_a_bad_address_gets_a_clear_answer(demo, path, status):
    page, _, query = path.partition("?")
    assert demo.get(path).status == demo.get(f"{twin_of(page)}?{query}").status == status


def test_an_empty_factory_says_what_to_run_next(site):
    for path in ("/", "/goals", "/tasks", "/agents", "/insights", "/log"):
        assert '<div class="command"><code>factory ' in site.get(path).text.partition('class="empty"')[2]


def test_a_broken_config_or_a_failed_audit_is_shown(site, home):
    home.config.write_text("max_agents = 'many'")
    assert "1 thing needs you" in site.get("/").text
    (home.root / "audit.json").write_text('{"at": "2026-01-01T00:00:00Z", "ok": false, "problem": "event 7 is gone"}')
    assert "event 7 is gone" in site.get("/log").text


@pytest.mark.parametrize(("silence", "light"), [(0, "working"), (200, "waiting"), (700, "stuck")])
def test_the_stoplight_follows_an_agents_silence(home, store, coder, silence, light):
    now = time.time()
    store.clock = lambda: now
    (home.run(coder.run) / "progress.json").write_bytes(msgspec.json.encode(Progress(now - silence, "Bash make")))
    assert [tile["light"] for tile in overview.tiles(store, home, Scope())] == [light]


def test_a_run_that_has_written_nothing_yet_can_be_followed_from_its_start(site, coder):
    assert site.json("/runs/r1.json")["run"]["transcript"] == {"from": 0, "next": 0, "more": False, "lines": []}


def test_a_long_transcript_comes_in_pages_and_a_live_one_opens_near_its_end(site, home, store, coder):
    said = [f"{n} {'x' * 1000}" for n in range(600)]
    lines = msgspec.json.Encoder().encode_lines([{"kind": "call", "text": text} for text in said])
    (home.run(coder.run) / "transcript.jsonl").write_bytes(lines)
    assert site.json("/runs/r1.json")["run"]["transcript"]["lines"][-1]["text"] == said[-1]
    store.append(coder, facts.RunEnded("coder", "done"))
    page, read = {"next": "", "more": True}, []
    while page["more"]:
        page = site.json(f"/runs/r1.json?from={page['next']}")["run"]["transcript"]
        read += [line["text"] for line in page["lines"]]
    assert read == said
