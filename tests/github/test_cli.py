"""Through the CLI, with real runs in real sandboxes, on the real clock."""

import json

import pytest

from tests.github.rig import hosted
from tests.github.server import TOKEN

pytestmark = pytest.mark.github


def test_run_exits_4_for_an_approval_and_lands_once_it_is_given_and_reading_calls_no_api(shop):
    with hosted(shop) as server:
        github = server.github
        github.protect(approvals=1)
        github.commit("fix", {"fix.txt": "x"}, github.tip())
        url = f"{server.url}/acme/shop/pull/{github.open_pull('fix', 'A fix')}"
        shop.project(check=f"! env | grep {TOKEN[:12]}")
        task = json.loads(shop("solve", url, "--json").stdout)["id"]

        assert "/pull/1" in shop("run", expect=4).stdout

        shop.until(lambda: not _active(shop))
        asked = len(server.exchanges)
        assert "ci" in shop("why", task, expect=None).stdout
        shop("status", expect=None)
        assert len(server.exchanges) == asked

        github.review(1, "APPROVED")
        shop("run")
        shop("audit")
        assert github.issues[1]["merged"] and "is merged" in github.issues[1]["comments"][0]["body"]
    assert not [path for path in shop.home.root.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


def _active(shop):
    with shop.store() as store:
        return store.active_runs()
