import json

import pytest

from factory.git.change import added_lines, describe
from factory.git.suite_edits import suite_edits
from tests.support.repos import commit


@pytest.fixture
def changed(repo, clone):
    def changed(before, after, check=None):
        base = commit(repo, before)
        commit(repo, after)
        return describe(clone, base, clone.fetch_branch(repo, "main"), check)

    return changed


def test_a_change_counts_what_differs_from_the_fork(repo, clone, propose):
    fork = clone.fetch_branch(repo, "main")
    tip = propose(fork, {"a.txt": None, "moved é": "a\n", "b.txt": "x\ny\n", "uv.lock": "z\n" * 50})
    change = describe(clone, propose(fork, {"elsewhere": "e\n"}), tip, "make test")
    assert (change.fork, change.tree, change.files, change.lines) == (fork, clone.tree(tip), 3, 3)
    assert change.paths == ("a.txt", "b.txt", "moved é", "uv.lock")
    assert not (change.markers or change.test_edits or change.check_edits)


def test_content_that_belongs_in_lfs_is_named_unless_it_is_a_pointer(changed):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 6\n"
    before = {"art/.gitattributes": "*.bin filter=lfs -text\n", "art/edited.bin": pointer, "art/gone.bin": "old\n"}
    whole = {"art/edited.bin": "small\n", "art/nëw one.bin": "large\n" * 1000}
    others = {"art/gone.bin": None, "art/copy.bin": pointer, "art/empty.bin": "", "elsewhere.bin": "plain\n"}
    assert set(changed(before, whole | others).outside_lfs) == set(whole)


def test_added_lines_cannot_be_hidden_or_mistaken_for_headers(repo, clone, propose):
    base = clone.fetch_branch(repo, "main")
    tip = propose(base, {"a.txt": "a\n++ b/other\n@@ -1 +9 @@", 'b "é" c': "\0key\n"})
    assert list(added_lines(clone, base, tip)) == [
        ("a.txt", 2, "++ b/other"),
        ("a.txt", 3, "@@ -1 +9 @@"),
        ('b "é" c', 1, "\0key"),
    ]


def test_only_new_conflict_markers_count(changed):
    conflict = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> main\n"
    after = {"old": conflict + "more\n", "new": conflict, "half": ">>>>>>> main\n", "doc.rst": "Heading\n=======\n"}
    assert changed({"old": conflict}, after).markers == ("half", "new")


def test_tests_that_stop_running_are_reported(changed):
    one, two = "def test_one():\n    assert 1\n", "def test_two():\n    assert two() == 2\n"
    after = {"test_a.py": None, "test_b.py": None, "b.py": two, "conftest.py": "collect_ignore = ['x']\n"}
    assert changed({"test_a.py": one, "test_b.py": two}, {**after, "test_c.py": "import c\n"}).test_edits == (
        "test_b.py was renamed to b.py, where its tests may not run.",
        "conftest.py: a skip was added outside any one test.",
        "test_a.py was deleted.",
    )


SUITES = {
    "test_a.py": ("import a\n\n", "def test_NAME():\n    assert a.f(1)\n", "def ", "@pytest.mark.skip\ndef "),
    "a.test.ts": ("import a from 'a'\n", "it('NAME', () => {\n  expect(f(1))\n})\n", "it(", "it.skip("),
    "a_test.go": ("package a\n", "func TestNAME(t *testing.T) {\n\tcheck(f(1))\n}\n", "\tcheck", "\tt.Skip()\n\tcheck"),
    "src/a.rs": ("fn f() {}\n", "#[test]\nfn NAME() {\n    assert!(f(1));\n}\n", "fn ", "#[ignore]\nfn "),
}


@pytest.mark.parametrize("path", SUITES)
def test_deleting_skipping_or_editing_a_test_is_seen_and_adding_one_is_not(path):
    top, template, plain, skipped = SUITES[path]
    one, two = (template.replace("NAME", name) for name in ("One", "Two"))

    def fate(new):
        return [note.rpartition(" was ")[2] for note in suite_edits(path, top + one, path, top + new)]

    assert fate(one + "\n" + two) == fate(two + one) == []
    assert fate(two) == ["deleted or renamed."]
    assert fate(one.replace(plain, skipped)) == ["skipped."]
    assert fate(one.replace("f(1)", "f(2)")) == fate(one.replace("\n", "\n    return\n")) == ["edited."]


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("test_a.py", "def test_a():\n  f()\n", "def test_a():\n  f()\ndef test_a():\n  pass\n", "edited"),
        ("test_a.py", "from a import b\n", "from a import b, c\n", None),
        ("test_a.py", "x = 1\n", "x = 1\npytestmark = pytest.mark.skip\n", "a skip"),
        ("test/a.js", "it('a', f)\n", "it('a', f)\nit.only('b', f)\n", "only"),
        ("tests/expected.txt", "1\n", "2\n", "data"),
        ("src/a.rs", "fn f() {}\n#[test]\nfn a() {}\n", "fn f() { 1 }\n#[test]\nfn a() {}\n", None),
    ],
)
def test_edits_around_tests(path, old, new, expected):
    notes = suite_edits(path, old, path, new)
    assert expected in notes[0] if expected else not notes


MAKEFILE = "RUN = pytest\n.PHONY: test\ntest: lint\n\t$(RUN) -q\nlint:\n\t@./ci/lint\ndocs:\n\tmkdocs build\n"
PYPROJECT = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
PACKAGE = json.dumps({"version": "1", "scripts": {"test": "npm run unit", "unit": "node run.js", "start": "serve"}})
PROJECT = {
    "Makefile": MAKEFILE,
    "pyproject.toml": PYPROJECT,
    "web/package.json": PACKAGE,
    "web/run.js": "go()\n",
    "ci/lint": "#!/bin/sh\nsh ci/inner.sh src/app.py\n",
    "ci/inner.sh": "true\n",
    "src/app.py": "",
}


@pytest.mark.parametrize(
    ("check", "edit", "expected"),
    [
        ("make test", {"Makefile": MAKEFILE.replace("mkdocs", "x") + "new:\n\ttrue\n", "src/app.py": "1"}, []),
        ("make -j 2", {"Makefile": MAKEFILE.replace("@./", "-./")}, ["Makefile: lint"]),
        ("make test", {"Makefile": MAKEFILE + "RUN = pytest -k none\n"}, ["Makefile: $(RUN)"]),
        ("make test", {"Makefile": MAKEFILE + ".IGNORE:\n"}, ["Makefile: .IGNORE"]),
        ("make test", {"ci/inner.sh": "exit 0\n"}, ["ci/inner.sh"]),
        ("make test", {"pyproject.toml": PYPROJECT.replace("-q", "--co")}, ["pyproject.toml: tool.pytest"]),
        ("uv run --frozen pytest", {"pytest.ini": ""}, ["pytest.ini"]),
        ("CI=1 timeout 60 .venv/bin/python -m pytest", {"pytest.py": "pass\n"}, ["pytest.py"]),
        ("pytest", {"pyproject.toml": PYPROJECT.replace("[]", '["a"]'), "setup.cfg": "[flake8]\n"}, []),
        ("cd web && npm test", {"web/package.json": PACKAGE.replace('"1"', '"2"').replace("serve", "x")}, []),
        (
            "cd web && npm test",
            {"web/package.json": PACKAGE.replace("start", "pretest")},
            ["web/package.json: scripts.pretest"],
        ),
        ("npm --prefix web test", {"web/run.js": ""}, ["web/run.js"]),
    ],
)
def test_only_what_defines_the_check_is_a_check_edit(changed, check, edit, expected):
    assert list(changed(PROJECT, edit, check).check_edits) == expected
