"""The pages in a real Chromium."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from factory.domain import facts
from factory.domain.task import Brief
from factory.domain.transcript import Entry
from factory.domain.work import About
from factory.runs.supervisor.output import Transcript
from tests.web.site import chromium, serving

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script> [link](//x.example)"
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(each => ["serious", "critical"].includes(each.impact))
    .map(each => `${each.id}: ${each.nodes[0].html} ${each.nodes[0].failureSummary}`)"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=90_000)
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """It fails the test if the page complains or opens a dialog."""
    with closing(browser.new_context(permissions=["clipboard-read", "clipboard-write"])) as context:
        opened, complaints = context.new_page(), []
        opened.set_default_timeout(90_000)
        opened.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        opened.on("pageerror", lambda error: complaints.append(error))
        opened.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        yield opened
        assert complaints == []


def visit(page, url):
    page.goto(url)
    expect(page.locator("#link")).to_have_text("Live")


@pytest.mark.parametrize("width", [1280, 390])
def test_every_page_fits_and_is_accessible_in_both_themes(demo, page, width, pytestconfig):
    axe = (pytestconfig.rootpath / ".tools/browser/node_modules/axe-core/axe.min.js").read_text()
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, demo.url)
    flaws = []
    for name, path in demo.tour().items():
        visit(page, demo.origin + path)
        page.evaluate(axe)
        for theme in ("light", "dark"):
            page.emulate_media(color_scheme=theme)
            flaws += [(name, theme, flaw) for flaw in (page.evaluate(OVERFLOW), *page.evaluate(SERIOUS)) if flaw]
    assert flaws == []


def test_a_live_task_moves_to_merged_without_a_reload_and_its_markup_stays_text(shop, page):
    shop.agents(f"""
        MARKUP = {MARKUP!r}
        def coder():
            print(MARKUP, flush=True)
            wait_for("go")
            return commit({{"<i>.txt": MARKUP}}) | {{"summary": MARKUP}}
        def reviewer():
            return review() | {{"findings": [{{"severity": "note", "text": MARKUP}}]}}
    """)
    shop.add(MARKUP + "x" * 100, "--spec", MARKUP)
    page.set_viewport_size({"width": 390, "height": 500})
    with serving(shop.home) as site:
        visit(page, f"{site.origin}/tasks/t1?token={site.token}")
        page.evaluate(
            "window.original = true; getSelection().selectAllChildren(document.querySelector('#brief .prose'))"
        )
        shop.start()
        expect(page.locator("h1 .pill")).to_have_text("coding")
        shop.signal("go")
        expect(page.locator("h1 .pill")).to_have_text("merged")
        assert page.evaluate("[window.original, getSelection().toString().trim()]") == [True, MARKUP]
        for place in ("h1", ".finding.idle", "#diff .added", "#diff .prose"):
            expect(page.locator(place)).to_contain_text(MARKUP)
        for path in ("/tasks/t1", "/", "/tasks", "/agents", "/log", f"/runs/{shop.runs('coder')[0]['id']}"):
            visit(page, site.origin + path)
            assert page.locator("main :is(img, script, [href*='x.example'])").count() == 0
            assert page.evaluate(OVERFLOW) == 0
        expect(page.locator("#entries")).to_contain_text(MARKUP)
        page.close()


def test_a_transcript_streams_in_and_the_readers_place_stays(home, site, coder, page):
    transcript = Transcript(home.run(coder.run), ())
    transcript.append(Entry("output", "line\n" * 100))
    visit(page, f"{site.origin}/runs/r1?token={site.token}")
    page.locator("summary").click()
    page.evaluate("scrollTo(0, 300)")
    transcript.append(Entry("denial", "Not that."))
    expect(page.locator(".denial")).to_contain_text("Not that.")
    assert page.evaluate("[scrollY, document.querySelector('details').open]") == [300, True]
    page.evaluate("scrollTo(0, 1e6)")
    transcript.append(Entry("say", "word\n\n" * 50 + "**Last**"))
    expect(page.locator("#entries strong")).to_be_in_viewport()
    assert page.locator("#entries > li").count() == 3
    page.close()


def test_a_list_takes_new_rows_around_a_selection_and_half_typed_words(site, store, coder, page):
    visit(page, f"{site.origin}/tasks?token={site.token}")
    page.get_by_role("searchbox").fill("half")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('#T-0001 a'))")
    for id in ("T-0002", "T-0003"):
        store.append(About("shop", None, id), facts.TaskFiled(Brief("Another")))
    expect(page.locator("tbody .id")).to_have_text(["T-0003", "T-0002", "T-0001"])
    assert page.evaluate("getSelection().toString()") == "Mend the door"
    expect(page.get_by_role("searchbox")).to_have_value("half")
    page.close()


def test_a_command_can_be_copied_and_a_filter_follows_the_reader(demo, page):
    visit(page, demo.url)
    page.locator(".copy").last.click()
    assert page.evaluate("navigator.clipboard.readText()") == demo.json("/index.json")["needs"][-1]["command"]
    page.get_by_label("Project").select_option("docs-site")
    expect(page.locator("h1")).to_have_text("Nothing needs you")
    page.get_by_role("link", name="Goals").click()
    expect(page.locator("tbody .wide")).to_have_text(["A feed of new articles"])
