"""Printing. Whatever an agent or a user wrote is stripped of terminal control codes on its way out."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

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


def section(heading: str, lines: Iterable[str]) -> None:
    if body := "\n".join(lines).strip("\n"):
        say()
        say(heading, bold=True)
        say(textwrap.indent(body, "  "))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """On a terminal the last column is cut to fit. Piped, every line is whole."""
    cells = [[" ".join(plain("" if cell is None else str(cell)).split()) for cell in row] for row in rows]
    if not cells:
        say(empty)
        return
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)][:-1]
    room = max(30, shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths)) if sys.stdout.isatty() else None
    lines = [click.style("  ".join([*map(str.ljust, headings, widths), headings[-1]]), bold=True)]
    for *first, last in cells:
        padded = (_coloured(cell) + " " * (width - len(cell)) for cell, width in zip(first, widths, strict=True))
        lines.append("  ".join([*padded, clip(last, room)]).rstrip())
    click.echo("\n".join(lines))


def _coloured(word: str) -> str:
    return click.style(word, fg=COLOUR_OF[word]) if word in COLOUR_OF else word


def clip(text: str, room: int | None) -> str:
    return text if room is None or len(text) <= room else f"{text[: room - 1]}…"
