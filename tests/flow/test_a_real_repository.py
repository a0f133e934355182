"""cachetools from PyPI, with its own suite as the check, on the real Claude Code binary. Reviews approve anything."""

import subprocess
import sys
import tarfile

import pytest

from factory.demo.model import bash, result
from tests.support import repos
from tests.support.claude import commit, cues, on_claude, planned
from tests.support.factory import Shop

pytestmark = pytest.mark.slow

CHECK = "PYTHONPATH=src python3 -m unittest"
KEYS = "src/cachetools/keys.py"
FEATURE = {
    "src/cachetools/extra.py": "from .keys import _HashedTuple\n\ndef firstkey(*args): return _HashedTuple(args[:1])\n",
    "tests/test_extra.py": """\
import unittest
from cachetools.extra import firstkey

class Extra(unittest.TestCase):
    def test_firstkey(self):
        self.assertEqual(firstkey(1, 2), firstkey(1, 3))
""",
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    download = ["download", "-q", "--no-deps", "--no-binary=cachetools", "-d", folder, "cachetools==5.5.2"]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with tarfile.open(folder / "cachetools-5.5.2.tar.gz") as sdist:
        return {each.name.partition("/")[2]: sdist.extractfile(each).read().decode() for each in sdist if each.isfile()}


@pytest.fixture
def shop(tmp_path, sources):
    with Shop(tmp_path, sources) as made:
        made.project(check=CHECK)
        yield made


def first_round(replies):
    return lambda cue: replies if cue.round == 1 else [result(blocked="I give up.")]


def test_a_good_change_goes_through_every_role_and_lands(shop):
    plan = result(tasks=[planned("firstkey", proofs=["PYTHONPATH=src python3 -c 'import cachetools.extra'"])])
    with on_claude(shop, lead=lambda cue: [plan], coder=first_round(commit(FEATURE))) as model:
        shop.run("Add a key function that looks only at the first argument")
    assert {cue.role for cue in cues(model)} == {"boss", "director", "lead", "coder", "reviewer", "qa", "judge", "pm"}
    assert shop.landed() == ["T-0001"]
    check = shop.facts("checked")[0].check
    assert check.steps[0].tests == check.baseline[0].tests + 1 > 200
    subprocess.run(CHECK, shell=True, cwd=shop.repo, check=True)


def test_a_change_that_breaks_the_suite_never_lands(shop):
    base = repos.head(shop.repo)
    damage = bash(f"sed -i 's/sorted(kwargs.items())/kwargs.items()/; s/type(v) for v in args/0 for v in args/' {KEYS}")
    shop.add()
    with on_claude(shop, coder=first_round([damage, *commit({})])) as model:
        shop.run(expect=4)
    assert (repos.head(shop.repo), shop.status()) == (base, "held")
    assert "FAILED (failures=" in cues(model, "coder")[-1].conversation.prompt


def test_a_change_that_is_green_alone_but_red_on_the_moved_base_never_lands(shop, sources):
    shop("freeze")
    shop.add()
    with on_claude(shop, coder=first_round(commit(FEATURE))) as model:
        shop.run(expect=4)
        assert shop.status() == "landing"
        moved = repos.commit(shop.repo, {KEYS: sources[KEYS].replace("_HashedTuple", "_Key")})
        shop("unfreeze")
        shop.run(expect=4)
    assert (repos.head(shop.repo), shop.status()) == (moved, "held")
    told = cues(model, "coder")[-1].conversation.prompt
    assert "fails when merged with the base" in told and "cannot import name '_HashedTuple'" in told
