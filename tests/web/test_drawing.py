"""Text, diffs, charts and graphs, without a server."""

import asyncio
import re
from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from factory.domain import facts
from factory.reports import diffs
from factory.reports.series import Day
from factory.web import charts, graph, pulse, templates
from tests.support import repos

PIECES = ["<b>", "<img src=x>", "[a](//b)", "![a](b)", "<http://a>", "`", "```", '"', "\n", "# ", "- ", "*", "> ", "a"]


class Tags(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.found = set()
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.found |= {tag, *(name for name, _ in attributes)}


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_markdown_only_changes_how_text_looks(text):
    assert Tags(templates.prose(text)).found <= {"p", "pre", "code", "em", "strong", "ul", "li", "blockquote", "class"}
    assert Tags(templates.inline(text)).found <= {"code"}
    assert Tags(templates.prose(text.ljust(templates.MAX_MARKDOWN + 1))).found == {"pre"}


def test_a_diff_keeps_its_names_and_line_numbers(tmp_path):
    repo = repos.make_repo(tmp_path / "repo", {"a b/c.txt": "one\n-- two\nthree\n", "old.txt": "moved\n"}, "main")
    (repo / "a b/c.txt").write_text("one\n++ 2\nthree\n")
    repos.git(repo, "mv", "old.txt", "a longer name.txt")
    edited, moved = diffs.parse(repos.git(repo, "diff", "-M", "HEAD")).files
    assert (edited.path, edited.added, edited.removed, moved.path) == ("a b/c.txt", 1, 1, "a longer name.txt")
    assert [(line.text, line.old, line.new) for line in edited.lines[1:]] == [
        ("one", 1, 1),
        ("-- two", 2, None),
        ("++ 2", None, 2),
        ("three", 3, 3),
    ]


def test_a_long_diff_is_cut_and_says_so():
    diff = diffs.parse("diff --git a/x b/x\n@@ -0,0 +1,9000 @@\n" + "+line\n" * 9000)
    assert diff.cut and len(diff.files[0].lines) < diffs.MAX_LINES


@given(st.lists(st.none() | st.floats(0, 1e6), min_size=1, max_size=40))
def test_every_known_value_has_a_bar_that_fits_its_axis(costs):
    days = [Day("2026-01-01", 0, None, None, 0, 0, 0, usd) for usd in costs]
    heights = re.findall(r'height="([\d.]+)%"', charts.plot(days, "usd", "${:,.2f}", 0.04, 1).bars)
    assert len(heights) == sum(usd is not None for usd in costs)
    assert all(0 < float(height) <= 100 for height in heights)


@given(st.lists(st.sets(st.integers(0, 12), max_size=3), max_size=12))
def test_tasks_never_overlap_and_stand_right_of_what_they_wait_for(afters):
    tasks = [{"id": n, "title": "x", "after": [each for each in after if each < n]} for n, after in enumerate(afters)]
    nodes = {node.task["id"]: node for node in graph.arrange(tasks).nodes}
    assert len({(node.x, node.y) for node in nodes.values()}) == len(tasks)
    assert all(nodes[each].x < nodes[task["id"]].x for task in tasks for each in task["after"])


def test_the_stream_tells_of_an_event_or_a_transcript_with_no_heartbeat(home, store, coder, monkeypatch):
    monkeypatch.setattr(pulse, "HEARTBEAT", 3600)

    async def listen():
        stream = pulse.Pulse(home).stream()
        heard = [await anext(stream), await anext(stream)]  # On connecting, and at the watcher's first look.
        store.append(coder, facts.Said("owner", "Hello"))
        heard.append(await anext(stream))
        (home.run(coder.run) / "transcript.jsonl").write_text("{}\n")
        return [*heard, await anext(stream)]

    assert all("data: changed" in each for each in asyncio.run(asyncio.wait_for(listen(), 60)))
