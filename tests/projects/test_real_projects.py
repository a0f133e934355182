"""A small task on real projects, with their own package managers, in the sandbox, from what `project add` proposes."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import repos

pytestmark = pytest.mark.toolchains


def fetched(tmp_path, *command):
    """The folder in the archive that a package manager downloads."""
    (folder := tmp_path / "download").mkdir()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    subprocess.run(["tar", "--no-same-owner", "-xf", next(folder.glob("*gz"))], cwd=folder, check=True)
    return next(path for path in folder.iterdir() if path.is_dir())


def checks(shop):
    """The steps of each check run, as `{kind: step}`."""
    return [{step.kind: step for step in run.steps} for run in shop.facts("run_ended") if run.role == "check"]


def test_sqlparse_is_tested_as_the_candidate_has_it(shop, enrol, merged, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "pip"], check=True)
    download = (tmp_path / "pip/bin/pip", "download", "--no-deps", "--no-binary=sqlparse", "sqlparse==0.6.1")
    assert "uv sync --frozen" in enrol(fetched(tmp_path, *download))
    edit = (
        r"printf '\n\ndef count(sql):\n    return len(split(sql))\n' >>sqlparse/__init__.py && "
        r"""printf 'import sqlparse\n\ndef test_count():\n    assert sqlparse.count("a; b") == 2\n' >tests/test_n.py"""
    )
    installed = "cd .venv && bin/python -c 'from sqlparse import count'"
    assert merged(edit, "--proof", installed, qa=installed) == ["sqlparse/__init__.py", "tests/test_n.py"]
    assert checks(shop)[-1]["check"].tests == checks(shop)[0]["check"].tests + 1
    assert sum("uv sync" in log.read_text() for log in shop.home.root.glob("runs/*/output.log")) == 1


def test_minimist(shop, enrol, merged, tmp_path):
    assert "npm install" in enrol(fetched(tmp_path, "npm", "pack", "minimist@1.2.8"))
    test = (
        "'use strict';\n\nvar test = require('tape');\nvar parse = require('../');\n\n"
        "test('nothing', function (t) {\n\tt.deepEqual(parse([]), { _: [] });\n\tt.end();\n});\n"
    )
    assert merged(f"cat >test/nothing.js <<'END'\n{test}END") == ["test/nothing.js"]
    assert checks(shop)[-1]["check"].tests == checks(shop)[0]["check"].tests + 1


def test_a_rust_project_that_ignores_neither_its_build_nor_its_lock_file(shop, enrol, merged, tmp_path):
    files = {
        "Cargo.toml": '[package]\nname = "till"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "pub fn double(n: u32) -> u32 { 2 * n }\n#[test]\nfn doubles() { assert_eq!(double(2), 4); }\n",
    }
    assert "cargo test" in enrol(repos.make_repo(tmp_path / "till", files))
    assert merged("echo '#[test] fn zero() { assert_eq!(double(0), 0); }' >>src/lib.rs") == ["src/lib.rs"]
    assert checks(shop)[-1]["check"].tests == 2


def test_a_python_project_whose_tests_need_postgresql(shop, enrol, merged, tmp_path):
    test = """\
import psycopg

def ask(query):
    with psycopg.connect("host=127.0.0.1 dbname=postgres user=shop") as database:
        return database.execute(query).fetchone()[0]

def test_it_is_postgresql():
    assert ask("select version()").startswith("PostgreSQL")
"""
    repo = repos.make_repo(tmp_path / "ledger", {"requirements.txt": "psycopg[binary]\n", "test_ledger.py": test})
    assert "Connection refused" in enrol(repo, expect=4)

    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    services = f"{programs}/initdb -N -U shop -D /tmp/pg && {programs}/pg_ctl -D /tmp/pg -o '-k /tmp' -w start"
    shop("config", "set", "projects.shop.services", services)
    shop("project", "try")
    edit = r"""printf '\ndef test_sum():\n    assert ask("select 1 + 1") == 2\n' >>test_ledger.py"""
    assert merged(edit, qa="psql -h 127.0.0.1 -U shop postgres -c 'select 1'") == ["test_ledger.py"]
    assert checks(shop)[-1]["check"].tests == 2


def test_a_coder_adds_a_dependency_to_a_project_that_tracks_its_egg_info(shop, enrol, tmp_path):
    files = {
        "setup.py": "from setuptools import setup\nsetup(name='till', py_modules=['till'], install_requires=[])\n",
        "till.py": "",
        "till.egg-info/PKG-INFO": "Metadata-Version: 2.1\nName: till\nVersion: 0\n",
        "test_till.py": "import till\n\ndef test_it_loads():\n    assert till\n",
    }
    enrol(repos.make_repo(tmp_path / "till", files))
    shop.agents("""
        def coder():
            if "idna" not in Path("setup.py").read_text():
                write({"setup.py": Path("setup.py").read_text().replace("[]", "['idna']"), "till.py": "import idna"})
                return {"status": "setup"}
            sh(".venv/bin/python -m pytest")
            return commit({})
    """)
    shop.add()
    shop("run", timeout=1200)
    assert repos.git(shop.repo, "diff", "--name-only", "HEAD^", "HEAD").split() == ["setup.py", "till.py"]


def test_lfs_files_are_whole_for_the_check_and_new_content_waits_for_the_owner(shop, enrol, tmp_path):
    repo = repos.make_repo(tmp_path / "art", {})
    repos.git(repo, "lfs", "install", "--local")
    repos.git(repo, "lfs", "track", "*.bin")
    repos.commit(repo, {"logo.bin": "the picture\n"})
    enrol(repo, "--check", "grep -qx 'the picture' logo.bin")
    shop.agents("def coder(): return commit({'icon.bin': 'a new picture'})")
    task = shop.add()
    assert "LFS files into git's own history (icon.bin)" in shop.run(expect=4).stdout
    shop("approve", task)
    shop.run()
    assert repos.git(repo, "diff", "--name-only", "HEAD^", "HEAD") == "icon.bin"
    assert repos.git(repo, "show", "HEAD:icon.bin") == "a new picture"
    assert repos.git(repo, "show", "HEAD:logo.bin").startswith("version https://git-lfs")
    assert (repo / "logo.bin").read_text() == "the picture\n"
