"""The factory as a client: limits, outages, bad tokens, and how little it asks."""

from itertools import pairwise

import pytest

from factory.domain import gate
from tests.github.idling import idle

pytestmark = pytest.mark.github


def test_a_403_with_retry_after_is_obeyed_and_writes_are_a_second_apart(rig):
    rig.server.fail("pulls_create", 403, "You have exceeded a secondary rate limit.", {"retry-after": "90"})
    assert rig.finish(rig.add()) == "merged"
    refused, following = next(pair for pair in pairwise(rig.server.exchanges) if pair[0].status == 403)
    assert following.at - refused.at >= 90
    writes = [each.at for each in rig.server.exchanges if each.verb != "GET"]
    assert min(later - earlier for earlier, later in pairwise(writes)) >= 1


def test_nothing_is_asked_until_a_used_up_quota_resets(rig):
    reset = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(rig.now) + 1000)}
    rig.server.fail(None, 403, "API rate limit exceeded", reset)
    task = rig.add()
    for _ in range(3):
        rig.later(200)
    assert len(rig.server.exchanges) == 1 and "rate limit" in rig.wait_of("shop")["reason"]
    rig.later(500)
    assert rig.finish(task) == "merged"


@pytest.mark.parametrize("limit", ["primary", "secondary"])
def test_a_graphql_rate_limit_that_comes_as_a_200_is_obeyed_and_holds_no_task(rig, limit):
    task = rig.add()
    rig.until("judge")
    start = rig.now
    refusals = {
        "primary": (
            {"type": "RATE_LIMITED", "message": "API rate limit exceeded for user ID 1."},
            {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(start) + 100)},
        ),
        "secondary": ({"message": "You have exceeded a secondary rate limit."}, {"retry-after": "100"}),
    }
    rig.server.graphql_refusals.append(refusals[limit])
    assert rig.finish(task) == "merged" and not rig.facts("held")
    refused, following = next(pair for pair in pairwise(rig.server.exchanges) if pair[0].name == "graphql")
    assert following.name == "graphql" and refused.at < start + 100 <= following.at


def test_an_outage_stalls_only_what_needs_github(rig):
    task, before = rig.add(), rig.github.tip()
    rig.server.fail(None, 502, times=999)
    rig.until()
    assert len(rig.store.task(task).verdicts) == 3 and rig.github.tip() == before
    rig.server.recover()
    rig.later(900)
    assert rig.finish(task) == "merged"


def test_writes_whose_answers_were_lost_are_not_made_twice(rig):
    for name in ("pulls_create", "issues_create_comment"):
        rig.server.fail(name, 502, after=True)
    assert rig.finish(task := rig.add()) == "merged"
    assert len(rig.github.pulls) == len(rig.pull(task)["comments"]) == 1 and not rig.facts("commented")


@pytest.mark.parametrize(
    ("status", "headers", "fix"),
    [(401, {}, "Set GH_ENTERPRISE_TOKEN"), (403, {"x-accepted-github-permissions": "contents=read"}, "contents=read")],
)
def test_a_bad_token_or_a_missing_permission_is_named_once_with_the_fix(rig, status, headers, fix):
    rig.server.fail(None, status, "No", headers, times=99)
    rig.add()
    for _ in range(7):
        rig.later(900)
    (notice,) = rig.facts("noticed")
    assert fix in notice.text


def test_without_a_token_it_is_a_plain_remote_but_losing_the_token_does_not_make_it_one(rig):
    def use(token):
        rig.world.repository("shop").access.token = token

    token = rig.world.repository("shop").access.token
    use(None)
    assert rig.finish(first := rig.add()) == "merged" and not rig.server.exchanges
    assert "ci" not in [each.name for each in gate.conditions(rig.store.task(first), rig.store.project("shop").policy)]
    use(token)
    second = rig.add()
    rig.later(100)
    use(None)
    assert rig.finish(second) == "landing" and "no token" in rig.wait_of("shop")["reason"]


def test_idle_pull_requests_cost_few_requests_and_no_events_and_a_comment_is_noticed_within_a_minute(rig):
    found = idle(rig, pulls=4, seconds=1500)
    assert found.requests_an_hour <= 600 and found.unmodified > 0.9
    assert found.events <= 10 and found.slowest_notice <= 60
