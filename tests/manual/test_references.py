import re
import subprocess
import sys
from pathlib import Path

import pytest

from ci import references

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_generated_pages_are_current():
    """In a process of its own: click caches a command's help option as the first test to invoke it spelt it."""
    code = "from ci.references import pages; print(*(p.name for p, text in pages().items() if p.read_text() != text))"
    stale = subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, capture_output=True, text=True).stdout
    assert stale.split() == [], "run ci/docs"


def test_every_command_has_an_example():
    assert [context.command_path for command, context in references.commands() if "Example" not in command.help] == []


def test_the_help_fits_one_screen(shop):
    lines = shop("--help").stdout.splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 80


def test_a_shell_can_complete_commands(shop):
    typed = {"_FACTORY_COMPLETE": "bash_complete", "COMP_WORDS": "factory unfr", "COMP_CWORD": "1"}
    assert shop(env=shop.env | typed).stdout.split() == ["plain,unfreeze"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"({page.relative_to(ROOT)})" not in readme] == ["README.md"]


def test_each_promise_names_tests_that_exist():
    promises = re.split(r"^## ", (ROOT / "docs/promises.md").read_text(), flags=re.MULTILINE)[1:]
    assert len(promises) == 10
    for promise in promises:
        named = re.findall(r"`(tests/[^`]*)`", promise)
        assert named, promise
        for path, test in (each.split("::") for each in named):
            assert f"\ndef {test}(" in (ROOT / path).read_text(), f"{path} has no {test}"
