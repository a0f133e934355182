"""Digest, scorecard, cost and the daily series, over a history whose figures are known."""

import pytest

from factory.domain import facts
from factory.domain.errors import BadInput
from factory.domain.run import Order
from factory.domain.spans import DAY, HOUR
from factory.domain.task import Brief
from factory.domain.usage import Usage
from factory.domain.work import About
from factory.reports.cost import cost
from factory.reports.digest import digest
from factory.reports.scorecard import scorecard
from factory.reports.series import days
from factory.reports.totals import Scope
from factory.store import Store
from tests.support.office import review

MIDNIGHT = 19_000 * DAY  # 2022-01-08
ALL = Scope()


def spend(store, at, usage, project="shop", org=None):
    """A task that takes one coder's run of ten seconds, and merges at that time."""
    store.clock = lambda: at - 10
    about = About(project, task=store.next_id("task"))
    run = about._replace(run=store.next_id("run"))
    store.append(about, facts.TaskFiled(Brief("A task"), org=org))
    store.append(run, facts.RunStarted(Order("coder", runtime="mine")))
    store.clock = lambda: at
    store.append(run, facts.RunEnded("coder", "done", usage=usage))
    store.append(about, facts.Merged("0" * 40))


@pytest.fixture
def store(tmp_path):
    made = Store.open(tmp_path / "log/factory.db")
    yield made
    made.close()


def test_the_reports_tell_a_goal_that_passed_and_a_task_that_came_back(office, tmp_path):
    office.configure(orgs={"cheap": {"coder": {"model": "small"}}})
    office.usage = dict.fromkeys(("boss", "director", "lead", "pm"), Usage(10, usd=0.25))
    office.usage |= dict.fromkeys(("coder", "reviewer", "qa", "judge"), Usage(60, 10, 30, usd=1))
    office.desk.ask("shop", "Add a file")
    office.until()
    office.add("Second", org="cheap")
    office.answer("coder", files={"a.txt": "BROKEN"})
    office.answer("coder", files={"a.txt": "better"})
    office.answer("reviewer")
    office.answer("qa", **review("It crashes."))
    office.now += 90
    office.until()
    office.add("Third")
    office.answer("coder", blocked="No key.")

    card = scorecard(office.store, ALL)
    assert (card.overall.merged, card.overall.first_pass_rate, card.overall.rounds) == (2, 0.5, 2)
    assert card.overall.sent_back == {"check": 1, "qa": 1}
    by_model = {coder.model: coder.quality.first_pass_rate for coder in card.coders}
    assert by_model == {"scripted/small": 0, "scripted/standard": 1}
    assert [(each.passed, each.failed) for each in card.roles if each.role == "qa"] == [(2, 1)]

    bill = cost(office.store, ALL)
    assert (bill.total.tokens, bill.total.cached, bill.total.usd, bill.management.usd) == (1340, 390, 14, 1)
    assert (bill.per_change.tokens, bill.per_change.usd, bill.per_change.wall_seconds) == (670, 7, 45)
    assert [(each.id, each.usd) for each in bill.goals] == [("G-001", 5)]
    assert [(each.id, each.usd) for each in bill.tasks] == [("T-0002", 8), ("T-0001", 4), ("T-0003", 1)]

    news = digest(office.store, ALL)
    assert ([each.id for each in news.goals + news.tasks], news.stages) == (["G-001", "T-0001", "T-0002"], {"held": 1})
    assert [need.command for need in news.needs] == ["factory retry T-0003"]

    shop = office.shop
    assert "For each of 2 merged: 670 tokens, $7.00" in shop("cost", "--since", "all").stdout
    assert "1  QA objected" in shop("scorecard", "--since", "all", "--org", "cheap").stdout
    assert "factory retry T-0003" in shop("digest", "--since", "all").stdout

    rebuilt = Store.open(tmp_path / "rebuilt/factory.db")
    with rebuilt.transaction():
        for row in office.store.rows():
            rebuilt.views.apply(row.event)
    assert rebuilt.query("select * from tallies") == office.store.query("select * from tallies")
    rebuilt.close()


def test_an_unknown_price_is_never_zero(shop):
    with shop.store() as store:
        spend(store, MIDNIGHT, Usage(500))
        bill = cost(store, ALL)
        assert (bill.total.usd, bill.per_change.usd, bill.tasks[0].usd, days(store, ALL)[0].usd) == (None,) * 4
        assert "500 tokens, price unknown" in shop("cost", "--since", "all").stdout
        spend(store, MIDNIGHT, Usage(100, usd=2))
    assert "600 tokens, at least $2.00" in shop("cost", "--since", "all").stdout
    assert shop.json("digest", "--since", "all")["unpriced"] == 1


def test_a_period_counts_each_hour_once_and_filters_apply(store):
    for hour in range(72):
        spend(store, MIDNIGHT + hour * HOUR + 60, Usage(1), ("shop", "api")[hour % 2], "cheap" if hour % 3 else None)
    now = store.clock()

    def merged(since, **filters):
        scope = Scope.of(since, now, **filters)
        news, bill = digest(store, scope, 100), cost(store, scope, 100)
        assert len(news.tasks) == len(bill.tasks) == bill.total.tokens == sum(day.merged for day in days(store, scope))
        return news.merged

    assert [merged(since) for since in ("1h", "23h", "24h", "2d", "2022-01-09", "1w", "all")] == [
        *(2, 24, 25, 49, 48, 72, 72)
    ]
    assert (merged("all", project="api"), merged("all", org="cheap"), merged("1d", project="gone")) == (36, 48, 0)


def test_the_series_has_every_day_up_to_today(store):
    spend(store, MIDNIGHT + HOUR, Usage(5, usd=1))
    spend(store, MIDNIGHT + 2 * DAY + HOUR, Usage(7, usd=2))
    store.clock = lambda: MIDNIGHT + 3 * DAY
    assert [(day.day, day.merged, day.first_pass_rate, day.usd) for day in days(store, ALL)] == [
        ("2022-01-08", 1, 1, 1),
        ("2022-01-09", 0, None, None),
        ("2022-01-10", 1, 1, 2),
        ("2022-01-11", 0, None, None),
    ]


def test_a_report_does_no_more_work_for_a_longer_history(store):
    def steps(tasks, scope):
        with store.transaction():
            for _ in range(tasks):
                spend(store, MIDNIGHT + HOUR, Usage(1, usd=1))
        counted = []
        store.connection.set_progress_handler(lambda: counted.append(1), 10)
        for report in (digest, scorecard, cost, days):
            report(store, scope)
        store.connection.set_progress_handler(None, 0)
        return len(counted)

    scope = Scope(MIDNIGHT, "shop")
    assert 1.2 * steps(50, scope) > steps(950, scope)


@pytest.mark.parametrize("since", ["", "7", "0d", "-1d", "1.5h", "01/02/2022", "2022-13-01", "2999-01-01"])
def test_a_period_that_could_be_misread_is_refused(since):
    with pytest.raises(BadInput, match="12h"):
        Scope.of(since, MIDNIGHT)


def test_a_new_factory_has_reports_and_a_misspelt_filter_is_refused(shop):
    assert "No runs." in shop("scorecard").stdout
    assert shop.json("cost")["per_change"] is None
    assert "no org" in shop("digest", "--org", "nobody", expect=2).stderr
    assert "shop" in shop("digest", "--project", "shpo", expect=2).stderr


def test_the_digest_has_a_task_that_a_person_merged_long_after_it_last_moved(store):
    about = About("shop", task="T-0001")
    store.clock = lambda: MIDNIGHT
    store.append(about, facts.TaskFiled(Brief("A task")))
    store.clock = lambda: MIDNIGHT + 3 * DAY
    store.append(about, facts.MergedOutside("alice", "0" * 40))
    (ended,) = digest(store, Scope.of("1d", store.clock())).tasks
    assert (ended.status, ended.reason) == ("merged", "by alice, outside the gate")


def test_a_commit_that_fails_both_reviews_is_sent_back_once(office):
    office.add()
    office.until("qa")
    office.answer("qa", **review("It crashes."))
    office.answer("reviewer", **review("It is wrong."))
    assert scorecard(office.store, ALL).overall.sent_back == {"qa": 1}
