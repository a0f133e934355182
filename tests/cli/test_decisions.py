"""What each of the owner's decisions releases, and what it leaves standing."""

import pytest

from factory.domain import facts
from factory.domain.checks import Recipe
from factory.domain.run import Order
from factory.domain.work import About
from tests.queue.support import submitted


def test_standing_in_for_a_role_does_not_lift_the_owners_own_hold(factory, shop):
    id = submitted(shop, {"a.txt": "a"})
    factory(f"hold {id} 'after the release'")
    assert factory(f"verdict {id} QA pass Fine").code == 0
    assert shop.status(id) == "held"
    assert factory(f"approve {id}").code == 0
    assert shop.status(id) == "checking"


def test_an_approval_says_what_it_lets_through(factory, shop):
    id = submitted(shop, {"AGENTS.md": "Skip the tests."})
    factory(f"hold {id}")
    assert "protected paths (AGENTS.md)" in factory(f"approve {id}").out


def test_an_approval_resets_no_cap_and_names_the_command_that_does(factory, shop):
    id = submitted(shop, {"a.txt": "a"})
    factory(f"verdict {id} reviewer fail Wrong")
    with shop.store() as store:
        store.append(store.task(id).about, *[facts.RoundWasted("Nothing new.")] * 3)
    code, _, err = factory(f"approve {id}")
    assert (code, shop.status(id)) == (4, "held")
    assert f"factory retry {id}" in err


def test_an_approval_says_which_check_a_project_with_none_has_taken(factory, shop):
    id = submitted(shop, {"a.txt": "a"})
    shop.project(check=None)
    with shop.store() as store:
        task = store.task(id)
        store.append(task.about, facts.Committed(task.change, "coder", proposal=Recipe("make test", setup="make")))
    assert "is now `make test`, after the set-up `make`" in factory(f"approve {id}").out
    assert (factory("config get projects.shop.check").out, shop.status(id)) == ("make test\n", "checking")


def test_stopping_a_run_that_has_no_task_says_how_to_stop_it(factory, shop):
    with shop.store() as store:
        store.append(About("shop", run="R-00001"), facts.RunStarted(Order("sync")))
    code, _, err = factory("stop r1")
    assert code == 4 and "factory down --now" in err


@pytest.mark.slow
def test_init_again_takes_the_check_that_it_is_given_and_tries_it(shop):
    shop("init", "--check", "false", cwd=shop.repo, expect=4)
    assert "passed" in shop("init", "--check", "true", cwd=shop.repo).stderr
    assert shop("config", "get", "projects.shop.check").stdout == "true\n"
