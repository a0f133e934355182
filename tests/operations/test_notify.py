import os

import pytest

from factory.domain.config import Config
from factory.domain.facts import Noticed
from factory.domain.work import About
from factory.runs import notifier

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def store(shop):
    with shop.store() as store:
        store.now = 1000
        store.clock = lambda: store.now
        yield store


def notice(store, *texts):
    store.append(About(), *(Noticed("T-0001", text) for text in texts))


def test_a_dead_endpoint_catches_up_later_and_a_live_one_hears_each_notice_once(store, endpoint):
    dead, live = endpoint(), endpoint()
    config, dead.status = Config(notify=(dead.url, live.url)), 500
    for text in ("one", "two"):
        notice(store, text)
        notifier.deliver(store, config)
    assert (live.taken, dead.posts) == (["one", "two"], 1)
    dead.status, store.now = 200, store.delivered().backlogs[0].due
    notifier.deliver(store, config)
    assert live.taken == dead.taken == ["one", "two"]
    assert not store.delivered().backlogs


def test_an_endpoint_that_stays_dead_is_given_up_and_the_others_hear_of_it_once(store, endpoint):
    dead, live = endpoint(), endpoint()
    config, dead.status = Config(notify=(live.url, dead.url, "no-such-scheme://x")), 500
    notice(store, "one")
    for _ in range(30):
        notifier.deliver(store, config)
        store.now += 24 * 3600
    assert dead.posts == 2 * (len(notifier.RETRY_AFTER) + 1)
    assert [text[:12] for text in live.taken] == ["one", "URL number 2", "URL number 3"]
    assert not store.delivered().backlogs
    assert not store.undelivered()


def test_a_notice_carries_no_secret_control_code_or_mention(store, endpoint):
    live = endpoint()
    notice(store, f"\x1b[31m<!channel> @everyone <b>{TOKEN}</b>")
    notifier.deliver(store, Config(notify=(live.url,)))
    assert live.taken == ["<\u200b!channel> @\u200beveryone <b>[redacted]</b>"]


def test_turning_notifications_on_replays_nothing_and_one_cause_is_one_message(shop, endpoint):
    shop.add("Old")
    shop("hold", "t1", "an old reason")
    shop("tick")
    assert len(shop.facts("noticed")) == 1
    live = endpoint()
    shop.configure(notify=[live.url])
    shop("pause")
    shop.add("New"), shop.add("Newer")
    shop.run(expect=4), shop.run(expect=4)
    assert live.taken == ["the factory is paused\nfactory resume"]


def test_work_lands_while_an_endpoint_hangs(shop, endpoint):
    hung = endpoint()
    hung.answering.clear()
    shop.configure(notify=[hung.url])
    shop.add("Held"), shop("hold", "t1"), shop.add("Free")
    running = shop.start()
    shop.until(lambda: hung.posts and shop.landed() == ["T-0002"])
    hung.answering.set()
    assert running.wait(60) == 4


@pytest.mark.slow
def test_a_tick_that_keeps_failing_while_the_factory_is_up_is_told_once(shop, endpoint):
    live = endpoint()
    shop.configure(notify=[live.url])
    (shop.home.root / "up").touch()
    shop("tick")
    shop.home.config.write_text("notify = [")
    shop("tick", expect=2)
    assert not live.taken
    os.utime(shop.home.root / "last-tick", (0, 0))
    shop("tick", expect=2), shop("tick", expect=2)
    assert live.taken == ["Nothing is moving, because the tick keeps failing.\nfactory tick"]
