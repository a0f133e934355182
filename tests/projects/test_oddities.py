"""Repositories as owners have them, from `project add` to a merged task."""

import os

import pytest

from tests.support import repos

PYTHON = {
    "till.py": "def total(prices):\n    return sum(prices)\n",
    "test_till.py": "import unittest, till\n\nclass Till(unittest.TestCase):\n"
    "    def test_total(self):\n        self.assertEqual(till.total([1, 2]), 3)\n",
}


def test_a_failure_is_explained_before_any_agent_runs(shop, enrol, tmp_path):
    repo = repos.make_repo(tmp_path / "till", PYTHON | {"till.py": "import a_missing_module\n"})
    said = enrol(repo, expect=4)
    assert "python3 -m unittest discover" in said
    assert "No module named 'a_missing_module'" in said
    assert "factory config set projects.shop.check" in said
    assert [run["role"] for run in shop.runs()] == ["check"]


def test_what_the_tests_leave_behind_does_not_land(shop, enrol, merged, tmp_path):
    repo = repos.make_repo(tmp_path / "till", PYTHON | {".coverage": "old\n", "package.json": "{}"}, branch="trunk")
    litter = "echo new >.coverage && mkdir -p 'test output' && touch 'test output/a.xml' a.out"
    assert "land on trunk" in enrol(repo, "--check", f"python3 -m unittest && {litter}")
    assert merged("echo 'TAX = 2' >>till.py && touch package-lock.json") == ["till.py"]


@pytest.mark.slow
def test_a_lock_file_that_the_project_keeps_is_the_coders_to_commit(enrol, merged, tmp_path):
    repo = repos.make_repo(tmp_path / "till", {"package.json": "{}", "package-lock.json": "{}"})
    enrol(repo, "--check", "true")
    assert merged("echo >>package-lock.json && mkdir target && touch target/a") == ["package-lock.json", "target/a"]


@pytest.mark.slow
def test_a_shallow_clone_of_master_without_origins_head(shop, enrol, merged, tmp_path):
    origin = repos.make_repo(tmp_path / "origin", branch="master")
    theirs = repos.commit(origin, PYTHON)
    repos.git(tmp_path, "clone", "-q", "--depth=1", origin.as_uri(), "shallow")
    repos.git(tmp_path / "shallow", "remote", "set-head", "origin", "--delete")
    assert "land on master" in enrol(tmp_path / "shallow")
    assert merged("echo 'TAX = 2' >>till.py") == ["till.py"]
    assert repos.head(origin) == theirs


@pytest.mark.slow
def test_a_base_called_factory(enrol, merged, tmp_path):
    assert "land on factory" in enrol(repos.make_repo(tmp_path / "till", PYTHON, branch="factory"))
    assert merged("git merge factory && echo 'TAX = 2' >>till.py") == ["till.py"]


@pytest.mark.slow
def test_a_project_is_added_by_its_url(shop, tmp_path):
    repos.git(tmp_path, "clone", "-q", "--bare", repos.make_repo(tmp_path / "till", PYTHON, "trunk"), "shop.git")
    shop.configure(projects={})
    shop("project", "add", (tmp_path / "shop.git").as_uri())
    shop.add()
    shop.run()
    assert repos.git(tmp_path / "shop.git", "show", "trunk:T-0001.txt") == "round 1"


@pytest.mark.slow
def test_submodules_hooks_ignored_files_and_a_toolchain_in_the_owners_home(shop, enrol, merged, tmp_path):
    library = repos.make_repo(tmp_path / "library", {"lib.txt": "shared\n"})
    repo = repos.make_repo(tmp_path / "till", {".gitignore": ".env\n", "Makefile": "test:\n\tmy-linter\n"})
    repos.git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "vendor/library")
    repos.commit(repo, {".env": "COLOUR=blue\n"})
    tools = tmp_path.joinpath(os.environ["HOME"], ".mytools/bin")
    programs = {
        tools / "my-linter": "grep -q shared vendor/library/lib.txt && grep -q blue .env",
        **{repo / ".git/hooks" / hook: f"touch {tmp_path}/hook-ran; exit 1" for hook in ("pre-commit", "post-merge")},
    }
    for path, script in programs.items():
        repos.write(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
        path.chmod(0o755)
    shop.env["PATH"] += f"{os.pathsep}{tools}"

    assert ".env: No such file" in enrol(repo, expect=4)
    shop("config", "set", "projects.shop.copy", '[".env"]')
    shop("project", "try")
    assert merged("echo Hello >README") == ["README"]
    assert not (tmp_path / "hook-ran").exists()
    assert repos.git(repo, "status", "--porcelain") == ""


@pytest.mark.slow
def test_an_empty_repository_reaches_a_merged_goal_on_one_approval(shop, enrol, tmp_path):
    assert "will propose a check" in enrol(repos.make_repo(tmp_path / "new", {}))
    shop.agents(f"""
        def lead():
            return {{"tasks": [planned("first"), planned("second")]}}

        def coder():
            if "Return the command that runs the tests as `check`" not in prompt:
                return commit({{"README.md": "A till."}})
            write({PYTHON!r})
            sh("python3 -m unittest")
            return commit({{}}) | {{"check": "python3 -m unittest"}}
    """)
    waiting = shop.run("Build a till", expect=4).stdout
    assert "python3 -m unittest" in waiting
    assert "factory approve T-0001" in waiting
    shop("approve", "T-0001")
    shop.run()
    assert shop.json("goal", "show", "G-001")["status"] == "done"
    assert repos.git(shop.repo, "ls-files").split() == ["README.md", "test_till.py", "till.py"]
    assert shop.json("project", "list")[0]["check"] == "python3 -m unittest"


@pytest.mark.browser
def test_qa_starts_a_server_and_drives_a_browser_as_its_packet_says(shop):
    shop.agents(r"""
        def coder():
            return commit({"index.html": "<p id=n></p><script>n.textContent = 6 * 7</script>"})

        def qa():
            browse = re.search(r"`(\S+ --headless [^`]*) URL`", prompt)[1]
            serve = "python3 -m http.server 8000 >/dev/null 2>&1 &"
            wait = "until python3 -c 'import socket; socket.create_connection((\"127.0.0.1\", 8000))'; do :; done"
            page = sh(f"{serve} {wait}; {browse} http://127.0.0.1:8000/")
            return review() | {"summary": page}
    """)
    shop.add()
    shop.run()
    (verdict,) = (fact.verdict for fact in shop.facts("verdict_given") if fact.verdict.role == "qa")
    assert '<p id="n">42</p>' in verdict.summary
