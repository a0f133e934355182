import json

from factory.domain.facts import Said
from factory.reports.export import EVENTS_PER_FILE
from tests.support import repos

TOKEN = "ghp_" + "a1B2" * 9


def exported_log(folder):
    return [json.loads(line) for path in sorted(folder.glob("log/*")) for line in path.read_text().splitlines()]


def test_an_export_is_readable_keeps_text_as_text_and_grows_with_the_log(shop):
    shop.add("A | <img src=x> [link](y)", "--spec", "# Not a heading", "--accept", "It works")
    shop("export", folder := shop.folder / "state")
    assert r"A \| \<img src=x\> \[link\](y)" in (folder / "README.md").read_text()
    assert "\n    # Not a heading\n" in (folder / "tasks/T-0001.md").read_text()
    with shop.store() as store:
        store.append(store.task("T-0001").about, *[Said("owner", "More")] * EVENTS_PER_FILE)
    shop("export", folder)
    assert exported_log(folder) == [json.loads(line) for line in shop("log", "--json").stdout.splitlines()]


def test_an_export_after_a_restore_keeps_the_events_that_the_log_lost(shop):
    shop.add()
    file = shop("backup").stdout.strip()
    shop.add("Lost")
    shop("export", folder := shop.folder / "state")
    before = exported_log(folder)
    shop("restore", file), shop("export", folder)
    assert exported_log(folder) == before
    assert ['"restored"' in path.read_text() for path in folder.glob("log-*/*")] == [True]


def test_an_export_leaves_a_folder_or_a_branch_of_the_owners_alone(shop):
    shop.add()
    shop("export", expect=2)
    shop("export", shop.repo, expect=2)
    repos.git(shop.repo, "branch", "state")
    shop("export", "--push", shop.repo, expect=2)
    assert repos.head(shop.repo, "state") == repos.head(shop.repo)
    assert repos.git(shop.repo, "status", "--porcelain") == ""


def test_only_a_push_that_was_asked_for_happens_and_no_secret_goes_with_it(shop):
    shop.env["ANTHROPIC_API_KEY"] = "a-key-with-no-telling-shape"
    shop.add(f"Rotate {TOKEN}", "--spec", "And a-key-with-no-telling-shape")
    shop("export", "--branch")
    assert repos.git(shop.repo, "branch", "--list", "state") == ""
    shop("export", "--push", shop.repo)
    shop.add("Second")
    shop("export", "--push", shop.repo)
    history = repos.git(shop.repo, "log", "--patch", "state")
    assert history.count("Export the log") == 2
    assert "[redacted]" in history
    assert "a1B2" not in history
    assert "telling-shape" not in history


def test_the_tick_keeps_an_export_current_and_then_rests(shop):
    shop.configure(export={"folder": str(folder := shop.folder / "state"), "branch": True})
    shop.add()
    shop.run()
    assert "merged" in (folder / "tasks/T-0001.md").read_text()
    assert "merged" in repos.git(shop.home.clone(".state"), "show", "state:tasks/T-0001.md")
    exports = len(shop.runs("export"))
    shop.run()
    assert len(shop.runs("export")) == exports
