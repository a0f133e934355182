import pytest

from factory.runs.supervisor import cache
from factory.runs.supervisor.files import remove
from factory.runs.supervisor.workspace import salvage
from tests.support import repos

# Each run of it leaves a different id, so equal ids mean a cache hit.
INSTALL = "mkdir -p out ~/.cache; cat deps.lock >out/deps; cat /proc/sys/kernel/random/uuid | tee out/id >~/.cache/id"


def shown(shop, command, commit=None, setup=INSTALL):
    report = shop.check(f"{command}; false", commit, setup=setup)
    assert [step.kind for step in report.steps] == ["setup", "check"], report
    return report.steps[1].tail.strip()


def entries(shop):
    return [path.parent for path in (shop.home / "cache").glob("*/entry.json")]


def test_a_new_checkout_gets_its_own_copy_of_a_cached_set_up(shop):
    first = shown(
        shop, "cat out/id ~/.cache/id; echo spoilt | tee out/id >~/.cache/id", shop.candidate({"app.txt": "2"})
    )
    shop.land({"docs/new.txt": "text"})
    assert shown(shop, "cat out/id ~/.cache/id", shop.candidate({"app.txt": "3"})) == first


def test_a_candidate_with_other_lock_files_is_set_up_itself_and_fills_no_cache(shop):
    assert shown(shop, "cat out/deps", shop.candidate({"deps.lock": "b"})) == "b"
    assert entries(shop) == []
    assert shown(shop, "cat out/deps") == "a"


def test_an_editable_install_is_reused_and_points_at_the_candidate(shop):
    setup = INSTALL + '; ln -s "$PWD/app.txt" out/app'
    first = shown(shop, "cat out/id", setup=setup)
    assert shown(shop, "cat out/id out/app", shop.candidate({"app.txt": "2"}), setup) == f"{first}\n2"


@pytest.mark.parametrize(
    "build", ["cp app.txt out/app", "test -e out/app || cat app.txt >out/app", "git show HEAD:app.txt >out/app"]
)
def test_a_set_up_that_builds_is_run_on_the_candidate_and_never_cached_from_it(shop, build):
    setup = f"mkdir -p out; {build}"
    assert shown(shop, "cat out/app", shop.candidate({"app.txt": "2"}), setup) == "2"
    assert shown(shop, "cat out/app", setup=setup) == "1"


def test_a_build_notices_added_and_deleted_files(shop):
    shop.land({"src/a": "", "src/b": ""})
    setup = "mkdir -p out; ls -R src >out/list"
    assert "new" in shown(shop, "cat out/list", shop.candidate({"src/deep/new": ""}), setup)
    assert shown(shop, "cat out/list", shop.candidate({"src/b": None}), setup) == "src:\na"


@pytest.mark.parametrize(
    ("test", "change"),
    [
        ("[ -f scripts/bootstrap.sh ]", {"scripts/bootstrap.sh": ""}),
        ("sh scripts/probe", {"scripts/local settings.mk": ""}),
        ("[ -d scripts/plugins ]", {"scripts/plugins/one/main": ""}),
        ("[ ! -e scripts/old/flag ]", {"scripts/old/flag": None}),
        ("[ ! -d scripts/old ]", {"scripts/old/flag": None}),
    ],
)
def test_a_set_up_notices_a_path_that_it_only_tests_for(shop, test, change):
    shop.land({"scripts/probe": "cd scripts && [ -f 'local settings.mk' ]", "scripts/old/flag": ""})
    setup = f"mkdir out; if {test}; then echo yes; else echo no; fi >out/answer"
    assert shown(shop, "cat out/answer", shop.candidate(change), setup) == "yes"
    assert shown(shop, "cat out/answer", setup=setup) == "no"


def test_a_set_up_notices_the_mode_of_a_file_that_it_names(shop):
    (shop.repo / "app.txt").chmod(0o755)
    assert shown(shop, "ls out", shop.candidate({}), "mkdir out; [ ! -x app.txt ] || touch out/yes") == "yes"


def test_files_that_a_set_up_does_not_name_come_and_go_without_it(shop):
    shop.land({"scripts/install.sh": INSTALL, "scripts/old.sh": ""})
    first = shown(shop, "cat out/id", setup="sh scripts/install.sh")
    change = {"scripts/old.sh": None, "scripts/deps.sh": "", "src/install.py": ""}
    assert shown(shop, "cat out/id", shop.candidate(change), "sh scripts/install.sh") == first


def test_a_cached_product_never_replaces_the_candidates_file(shop):
    setup = "test -e made || echo generated >made"
    assert shown(shop, "cat made", shop.candidate({"made": "written"}), setup) == "written"


def test_what_a_set_up_does_to_the_tree_is_not_the_candidates_change(shop):
    setup = "echo x >>app.txt; mkdir modules; touch modules/a"
    for commit in (None, shop.candidate({"deps.lock": "b"})):
        assert shown(shop, "git status --porcelain; ls modules", commit, setup) == "a"


def test_a_candidate_can_repair_a_base_whose_set_up_fails(shop):
    assert shown(shop, "echo ran", shop.candidate({"app.txt": "2"}), "grep 2 app.txt") == "ran"


def test_the_cache_is_bounded(shop, monkeypatch):
    monkeypatch.setattr(cache, "MAX_ENTRIES", 2)
    for version in "bcd":
        shop.land({"deps.lock": version})
        assert shown(shop, "cat out/deps") == version
    assert sorted((entry / "checkout/out/deps").read_text() for entry in entries(shop)) == ["c", "d"]


def test_without_the_sandbox_no_set_up_points_at_another_checkout(shop):
    shop.sandboxed, setup = False, 'mkdir out; ln -s "$PWD/app.txt" out/app'
    shown(shop, "true", setup=setup)
    assert shown(shop, "cat out/app", shop.candidate({"app.txt": "2"}), setup) == "2"


def test_a_coder_that_changed_a_manifest_is_set_up_again_without_the_owners_files(shop):
    (shop.repo / ".env").write_text("KEY=1")
    shop.project = {
        "setup": f'test ! -e .env && test -z "$(ls /workspace/agent)" && {{ {INSTALL}; }}',
        "copy": (".env",),
    }
    script = "grep KEY .env; touch /workspace/agent/login; cp out/id ~/id; work; finish"
    assert shop.agent(script).ending == "done"
    assert shop.agent("cmp out/id ~/id; echo b >deps.lock; work; finish").ending == "done"
    report = shop.agent("grep b out/deps; grep KEY .env; work; finish")
    assert report.ending == "done", report.detail
    assert ".env" not in shop.saved(f"{report.head}^{{tree}}")


def landing(shop, report):
    assert report.ending == "done", report.detail
    shop.saved(report.head)
    return repos.git(shop.repo, "diff", "--name-only", shop.base, report.head).split()


def test_a_coders_file_is_committed_from_a_folder_where_the_check_leaves_one(shop):
    check = "mkdir -p data; date >data/cache.tmp"
    shop.check(check)
    assert landing(shop, shop.agent(f"[ $turn = 1 ]; {check}; work data/countries.csv; finish")) == [
        "data/countries.csv"
    ]


@pytest.mark.parametrize(
    ("check", "turns"),
    [
        ("mkdir -p gen; for name in a b c d e f g h i j k; do touch gen/$name.o; done", 1),
        ("mkdir -p gen; touch gen/$(date +%N).log", 2),
        ("mkdir -p gen; mktemp -p gen >/dev/null", 2),
        ("mkdir -p dist; cp *.txt dist", 2),
    ],
)
def test_a_folder_of_output_or_of_many_or_randomly_named_files_stays_out_of_commits(shop, check, turns):
    shop.check(check)
    report = shop.agent(f"touch work.txt; {check}; work; finish")
    assert landing(shop, report) == ["work.txt"]
    assert shop.saved(f"{report.head}:work.txt") == str(turns)


def test_what_the_check_writes_into_a_folder_of_the_set_ups_costs_no_turn(shop):
    shop.project, check = {"setup": "mkdir -p gen; touch gen/Makefile"}, "touch gen/app.bin"
    shop.check(check, setup=shop.project["setup"])
    report = shop.agent(f"{check}; work; finish")
    assert shop.saved(f"{report.head}:work.txt") == "1"


@pytest.mark.parametrize("maker", ["check", "setup"])
def test_a_coder_is_told_of_its_file_in_a_folder_that_is_ignored_whole(shop, maker):
    command = "mkdir -p data; touch data/1.tmp"
    (shop.repo / ".env").write_text("KEY=1")
    if maker == "check":
        shop.check(command)
    else:
        shop.project = {"setup": command, "copy": (".env",)}
    script = f"""
        case $turn in
            1) {command}; mkdir out __pycache__; touch out/a __pycache__/a; echo 1 >data/countries.csv
               echo '{{"status": "setup"}}'; exit ;;
            3) told 'lost: data/countries.csv. '; git add -f data/countries.csv ;;
        esac
        work; finish
    """
    assert landing(shop, shop.agent(script)) == ["data/countries.csv", "work.txt"]


def test_a_coder_can_ask_for_a_set_up_three_times(shop):
    shop.project = {"setup": INSTALL}
    script = """
        case $turn in
            1) echo b >deps.lock ;;
            5) told 'which is all' ;;
            *) told succeeded; grep b out/deps ;;
        esac
        echo '{"status": "setup"}'
    """
    assert shop.agent(script).ending == "invalid"
    assert shop.output("output.log").count("$ mkdir") == 4


def test_a_coder_is_told_of_a_set_up_and_services_that_fail(shop):
    shop.project = {"setup": "echo no $((6*7)); false", "services": "echo no $((7*7)); false"}
    assert shop.agent("told 'no 42'; told 'no 49'; work; finish").ending == "done"


def test_a_coder_that_commits_the_owners_file_is_not_done(shop):
    (shop.repo / ".env").write_text("KEY=1")
    shop.project = {"copy": (".env",)}
    report = shop.agent("git add -f .env; work; finish")
    assert report.ending == "unfinished"
    assert ".env" in report.detail


def test_the_owners_files_are_not_copied_through_a_link(shop, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (shop.repo / "conf").symlink_to(tmp_path / "elsewhere")
    commit = shop.candidate({})
    (shop.repo / "conf").unlink()
    (shop.repo / "conf").mkdir()
    (shop.repo / "conf/local").write_text("KEY=1")
    shop.project = {"copy": ("conf/local",)}
    assert shop.check("true", commit).ending == "done"
    assert list((tmp_path / "elsewhere").iterdir()) == []


@pytest.mark.parametrize("name", ["missing", "../the shop/app.txt", ".git/config"])
def test_a_file_that_cannot_be_copied_is_named(shop, name):
    shop.project = {"copy": (name,)}
    report = shop.check("true")
    assert report.ending == "fault"
    assert name in report.detail


def test_a_leftover_checkout_is_salvaged_even_without_its_git_folder(shop):
    shop.agent("work; finish")
    site = shop.new_site("coder")
    (site.workspace / "checkout/late.txt").write_text("unsaved")
    salvage(shop.source(), site)
    assert shop.saved("refs/saved/work/uncommitted:late.txt") == "unsaved"
    remove(site.workspace / "checkout/.git")
    salvage(shop.source(), site)
    assert shop.saved("refs/saved/work/uncommitted:work.txt") == "1"


def test_removal_copes_with_closed_and_deep_folders_and_follows_no_link(shop):
    script = (
        f"""mkdir -p a/b $(printf 'd/%.0s' $(seq 1500)); ln -s "{shop.repo}" a/b/link; chmod 0 a/b; chmod 500 a ."""
    )
    assert shop.check(script).steps[0].passed
    remove(shop.site.workspace)
    assert not shop.site.workspace.exists()
    assert (shop.repo / "app.txt").exists()
