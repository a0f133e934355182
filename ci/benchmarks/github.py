"""What it costs to watch GitHub: twenty open pull requests that wait for a person's approval, and a watched label.

The real `sync` run polls the tests' stand-in for an hour of a fake clock. Every request counts, 304s included.
The comment is written just after a poll, which is the worst moment. The network's own delay is not in the figure.
"""

from ci.benchmarks import Row

EXTRAS = ("github",)


def measure(folder):
    from tests.github.idling import idle
    from tests.github.rig import Rig
    from tests.support.factory import Shop

    with Shop(folder) as shop, Rig(shop) as rig:
        found = idle(rig, pulls=20, seconds=3600)
    yield Row("GitHub requests in an hour, 20 idle pull requests", found.requests_an_hour, "requests", at_most=600)
    yield Row("Events logged in that hour", found.events, "events", at_most=20)
    yield Row("A new comment is noticed within", found.slowest_notice, "s", at_most=60)
