"""Printing. Whatever an agent or a user wrote is stripped of terminal control codes on its way out."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import click
import msgspec

from factory.domain.text import plain

COLOURS = {
    "green": ("merged", "done", "passed", "yes"),
    "yellow": ("held", "blocked", "limit", "login", "outage", "unfinished"),
    "red": ("failed", "fault", "lost", "invalid", "stuck", "overspent", "no"),
    "cyan": ("coding", "checking", "reviewing", "judging", "landing", "planning", "active", "running"),
}
COLOUR_OF = {word: colour for colour, words in COLOURS.items() for word in words}


def say(text: str = "", *, bold: bool = False, err: bool = False) -> None:
    click.secho(plain(text), bold=bold or None, err=err)


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def print_id(id: str, as_json: bool) -> None:
    """Of what has just been filed."""
    if as_json:
        print_json({"id": id})
    else:
        say(id)


def status_line(status: str, reason: str) -> str:
    return f"{status}: {reason}" if reason else status


def headline(work: Mapping[str, Any]) -> None:
    """A task's or a goal's name, and where it stands."""
    say(f"{work['id']}  {work['title']}", bold=True)
    say(status_line(work["status"], work["reason"]))


def section(heading: str, lines: Iterable[str]) -> None:
    if body := "\n".join(lines).strip("\n"):
        say()
        say(heading, bold=True)
        say(textwrap.indent(body, "  "))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "", optional: str = "") -> None:
    """On a terminal the last column is cut to fit; piped, every line is whole. The `optional` column goes if blank."""
    cells = [["" if cell is None else one_line(str(cell)) for cell in row] for row in rows]
    if not cells:
        say(empty)
        return
    shown = [heading != optional or any(row[n] for row in cells) for n, heading in enumerate(headings)]
    headings, *cells = (list(compress(row, shown)) for row in (headings, *cells))
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)][:-1]
    room = max(30, shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths)) if sys.stdout.isatty() else None
    lines = [click.style("  ".join([*map(str.ljust, headings, widths), headings[-1]]), bold=True)]
    for *first, last in cells:
        padded = (_coloured(cell) + " " * (width - len(cell)) for cell, width in zip(first, widths, strict=True))
        lines.append("  ".join([*padded, clip(last, room)]).rstrip())
    click.echo("\n".join(lines))


def _coloured(word: str) -> str:
    return click.style(word, fg=COLOUR_OF[word]) if word in COLOUR_OF else word


def one_line(text: str) -> str:
    return " ".join(plain(text).split())


def clip(text: str, room: int | None) -> str:
    return text if room is None or len(text) <= room else f"{text[: room - 1]}…"
