"""Jinja, set up so that whatever an agent or a user wrote stays text."""

import re
import time
from datetime import datetime
from functools import cache

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from factory.assets import ASSETS
from factory.domain.spans import DAY, HOUR
from factory.domain.text import plain
from factory.reports import units
from factory.web import charts, graph

MAX_MARKDOWN = 8000
"""Characters. Longer text is shown as it was written, since parsing it would hold up the page."""
TONES = {
    "good": ("merged", "done", "passed", "working"),
    "warn": ("held", "blocked", "limit", "login", "outage", "unfinished", "waiting", "denied"),
    "bad": ("failed", "fault", "lost", "invalid", "stuck", "overspent", "blocker"),
    "busy": ("coding", "checking", "reviewing", "judging", "landing", "planning", "active", "running"),
}
_TONE_OF = {word: tone for tone, words in TONES.items() for word in words}
_PLACES = {"T": "tasks", "G": "goals", "R": "runs"}


def environment() -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS / "web/templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters |= {"dollars": units.dollars, "tokens": units.tokens, "duration": units.duration}
    made.filters |= {each.__name__: each for each in (prose, inline, address, tone, ago, clock, gigabytes, plural)}
    made.globals |= {"plot": charts.plot, "arrange": graph.arrange}
    return made


def _printable(value: object) -> object:
    return plain(value) if type(value) is str else "" if value is None else value


@cache
def _markdown() -> MarkdownIt:
    """Only the rules that change how text looks: nothing that links, loads or embeds."""
    rules = ["backticks", "blockquote", "code", "emphasis", "escape", "fence", "heading", "list", "newline"]
    parser = MarkdownIt("zero").enable(rules)
    parser.add_render_rule("heading_open", lambda *_: '<p class="heading">')  # The page's outline is not an agent's.
    parser.add_render_rule("heading_close", lambda *_: "</p>")
    return parser


def prose(text: str) -> Markup:
    if len(text) > MAX_MARKDOWN:
        return Markup("<pre>{}</pre>").format(plain(text))
    return Markup(_markdown().render(plain(text)))


def inline(text: str) -> Markup:
    """One line, in which only `code` is marked."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(plain(text)))))


def address(subject: str) -> str | None:
    """A subject may also be a project, a runtime or the factory, which have no page."""
    return f"/{_PLACES[subject[0]]}/{subject}" if re.fullmatch(r"[TGR]-[0-9]+", subject) else None


def tone(word: str) -> str:
    return _TONE_OF.get(word, "idle")


def ago(at: float) -> str:
    seconds = time.time() - at
    for size, unit in ((DAY, "d"), (HOUR, "h"), (60, "m")):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit} ago"
    return "just now"


def clock(at: float, layout: str = "%b %-d, %H:%M") -> str:
    return datetime.fromtimestamp(at).strftime(layout)


def gigabytes(megabytes: float) -> str:
    return f"{megabytes / 1024:,.1f} GB"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
