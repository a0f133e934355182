import pytest
from hypothesis import given
from hypothesis import strategies as st

from factory.domain import facts
from factory.domain.config import Budget
from factory.domain.usage import Allowance, Usage, Window
from factory.domain.work import MAX_FAULTS
from tests.spawn_gate.floor import Floor

CURRENCIES = pytest.mark.parametrize(
    "worth", [lambda usd: Usage(usd=usd), lambda usd: Usage(cache_read=usd * 1_000_000, usd=0)], ids=["usd", "tokens"]
)


def test_the_defaults_are_ten_dollars_a_task_and_fifty_a_day(floor):
    floor.task()
    assert floor.tick()[0].order.allowance == Allowance(5, 5_000_000)
    assert (Budget().task_usd, Budget().day_usd) == (10, 50)


def test_a_run_is_allowed_only_what_is_left_of_the_tightest_budget(floor):
    floor.today = Usage(input=48_000_000)
    floor.task(spent=Usage(usd=7))
    assert floor.tick()[0].order.allowance == Allowance(3, 2_000_000)


@CURRENCIES
def test_a_task_that_has_spent_its_budget_is_held_until_the_owner_retries(floor, worth):
    spent, other = floor.task(spent=worth(10)), floor.task()
    assert floor.started() == [(other, "coder")]
    wait = floor.wait(spent)
    assert "budget.task_usd" in wait.reason
    assert (wait.owner, wait.command) == (True, f"factory retry {spent}")
    floor.log(floor.tasks[spent].about, facts.Retried())
    assert floor.started() == [(spent, "coder")]


@CURRENCIES
def test_what_its_tasks_spend_counts_against_a_goal(floor, worth):
    floor.set(max_agents=1)
    goal = floor.goal(spent=worth(46))
    first, second = floor.task(goal=goal), floor.task(goal=goal)
    floor.end(*floor.tick(), "stopped", usage=worth(4))
    assert floor.tick() == []
    assert "budget.goal_usd" in floor.wait(goal).reason
    assert {floor.wait(first).command, floor.wait(second).command} == {f"factory retry {goal}"}


@pytest.mark.parametrize(("directed", "left"), [(49, 1), (1000, 2)])
def test_a_director_can_lower_a_goals_budget_but_not_raise_it(floor, directed, left):
    floor.task(goal=floor.goal(spent=Usage(usd=48), budget_usd=directed))
    assert floor.tick()[0].order.allowance.usd == left


@CURRENCIES
def test_a_spent_day_stops_agents_but_not_checks_and_lifts_by_itself(floor, worth):
    floor.today = worth(50)
    coding, checking = floor.task(), floor.task("checking")
    assert floor.started() == [(checking, "check")]
    assert "budget.day_usd" in floor.wait(coding).reason
    floor.today = worth(40)
    assert floor.started() == [(coding, "coder")]


@CURRENCIES
@pytest.mark.parametrize(("day", "spent", "starts"), [(50, 49, 0), (50, 48, 1), (1, 0, 1)])
def test_no_round_is_staked_on_the_last_crumbs_of_a_day(floor, worth, day, spent, starts):
    floor.set(budget={"day_usd": day})
    floor.today = worth(spent)
    floor.task()
    assert len(floor.tick()) == starts


@given(st.floats(0, 48.75), st.integers(0, 48_750_000), st.integers(1, 12))
def test_agents_running_together_cannot_pass_the_days_budget(usd, tokens, count):
    floor = Floor()
    floor.set(max_agents=12)
    floor.today = Usage(tokens, usd=usd)
    for _ in range(count):
        floor.task()
    allowances = [run.order.allowance for run in floor.tick() + floor.tick()]
    assert allowances
    assert not any(each.exhausted for each in allowances)
    assert usd + sum(each.usd for each in allowances) <= 50 + 1e-9
    assert tokens + sum(each.tokens for each in allowances) <= 50_000_000


@pytest.mark.parametrize(("used", "starts"), [(0.79, 1), (0.8, 0)])
def test_the_owner_keeps_a_fifth_of_a_subscriptions_window(floor, used, starts):
    floor.task()
    floor.end(*floor.tick(), "stopped", window=Window(used, floor.now + 900))
    assert len(floor.tick()) == starts
    assert floor.plan().deadline == (None if starts else floor.now + 900)
    floor.now += 900
    assert len(floor.tick()) == 1 - starts


def test_a_usage_limit_pauses_the_runtime_until_its_reset_and_costs_no_round(floor):
    task = floor.task()
    floor.end(*floor.tick(), "limit", retry_at=(reset := floor.now + 7200))
    later = floor.task()
    floor.now = reset - 1
    assert floor.tick() == []
    assert (floor.wait(later).until, floor.wait(later).owner, floor.wait(later).news) == (reset, False, True)
    floor.now = reset
    assert floor.started() == [(task, "coder"), (later, "coder")]
    assert (floor.tasks[task].rounds, floor.tasks[task].effort.faults) == (0, 0)


def test_a_fallback_takes_over_without_the_other_runtimes_model_until_it_is_paused_too(floor):
    floor.set(runtimes={"claude": {"fallback": "spare"}, "spare": {}}, roles={"coder": {"model": "opus"}})
    task = floor.task()
    floor.end(*floor.tick(), "limit", retry_at=floor.now + 7200)
    (run,) = floor.tick()
    assert (run.order.runtime, run.order.model) == ("spare", None)
    floor.end(run, "limit", retry_at=floor.now + 60)
    assert floor.tick() == []
    assert floor.wait(task).until == floor.now + 60


def test_an_expired_login_waits_for_the_owner_as_one_cause(floor):
    tasks = [floor.task(), floor.task()]
    for run in floor.tick():
        floor.end(run, "login")
    floor.now += 30 * 24 * 3600
    assert floor.tick() == []
    assert len({(wait.reason, wait.command, wait.owner) for wait in map(floor.wait, tasks)}) == 1
    assert floor.wait(tasks[0]).owner
    floor.log(None, facts.Resumed("claude"))
    assert len(floor.tick()) == 2


@pytest.mark.parametrize("outcome", ["outage", "fault", "lost"])
def test_failures_of_the_api_or_the_machine_back_off_spend_no_round_and_end_with_the_owner(floor, outcome):
    task, gaps = floor.task(), []
    for _ in range(100):
        floor.end(*(floor.tick() or floor.tick()), outcome)
        assert floor.tick() == []
        if not (due := floor.plan().deadline):
            break
        gaps.append(due - floor.now)
        floor.now = due
    assert MAX_FAULTS <= len(gaps) < 20
    assert gaps == sorted(gaps)
    assert gaps[-1] >= 3600
    assert floor.wait(task).owner
    assert floor.tasks[task].rounds == 0
