"""A secret does not land, and is not kept where people will read it."""

import pytest

from tests.queue.support import approved, prompt, roles
from tests.support import repos

TOKEN = "ghp_" + "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Ry0Psq7Zk2"


@pytest.mark.slow
def test_a_secret_goes_back_to_the_coder_until_no_commit_holds_it_and_is_stored_nowhere(shop):
    shop.agents(f"""
        def coder():
            if round_number == 1:
                print("Using {TOKEN}")
                return commit({{"settings.py": "TOKEN = '{TOKEN}'"}}) | {{"summary": "Set {TOKEN}"}}
            if round_number == 3:
                sh("git reset --soft main")
            return commit({{"settings.py": "TOKEN = None"}})
    """)
    shop.add()
    shop.run()
    assert all("a secret" in prompt(shop, "coder", n) and "settings.py:1" in prompt(shop, "coder", n) for n in (1, 2))
    assert roles(shop) == ["coder", "coder", "coder", "judge", "qa", "reviewer"]
    assert TOKEN not in repos.git(shop.repo, "log", "--all", "--patch")
    assert "Using [redacted]" in shop("watch", shop.runs("coder")[0]["id"]).stdout
    kept = [*shop.home.root.glob("factory.db*"), *(shop.home.root / "runs").glob("*/*")]
    assert [path for path in kept if path.is_file() and TOKEN.encode() in path.read_bytes()] == []


def test_a_secret_in_a_commits_message_does_not_land(shop):
    shop.configure(max_rounds=1)
    shop.agents(f"""
        def coder():
            commit({{"a.txt": "a"}})
            sh("git commit -q --amend -m 'Use {TOKEN}'")
            return done()
    """)
    shop.add()
    shop.run(expect=4)
    assert shop.landed() == [] and "a secret" in shop.task()["reason"]


@pytest.mark.slow
def test_the_credential_in_use_is_a_secret_whatever_its_shape(shop):
    shop.env["ANTHROPIC_API_KEY"] = key = "plain-words-and-no-known-prefix"
    shop.configure(max_rounds=1)
    shop.agents(f'def coder(): return commit({{"a.txt": "{key}"}})')
    shop.add()
    shop.run(expect=4)
    assert shop.landed() == [] and "a secret" in shop.task()["reason"]


def test_only_calling_it_a_false_alarm_lets_it_land(shop):
    approved(shop, {"fixture.txt": TOKEN})
    assert "--false-alarm" in shop("approve", "t1", expect=4).stderr
    shop("approve", "t1", "--false-alarm")
    shop.run()
    assert (shop.landed(), roles(shop)) == (["T-0001"], [])
    shop("audit")
