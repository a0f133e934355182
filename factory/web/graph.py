"""A goal's plan, laid out from left to right: each task stands one column past the last that it waits for."""

import textwrap
from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from factory.reports.listings import Json

WIDTH, HEIGHT = 216, 78
COLUMN, ROW = WIDTH + 56, HEIGHT + 16
LINE = 28
"""Characters of a title that fit across a node."""


class Node(NamedTuple):
    task: Json
    x: int
    y: int
    lines: list[str]


class Graph(NamedTuple):
    width: int
    height: int
    nodes: list[Node]
    edges: list[str]
    """SVG paths."""
    node: tuple[int, int] = (WIDTH, HEIGHT)


def arrange(tasks: Sequence[Json]) -> Graph:
    by_id = {task["id"]: task for task in tasks}
    after = {id: [each for each in task["after"] if each in by_id] for id, task in by_id.items()}
    nodes: dict[str, Node] = {}
    taken: dict[int, set[int]] = defaultdict(set)
    for id in TopologicalSorter(after).static_order():
        x = max((nodes[each].x + COLUMN for each in after[id]), default=0)
        y = min((nodes[each].y for each in after[id] if nodes[each].x + COLUMN == x), default=0)
        while y in taken[x]:
            y += ROW
        taken[x].add(y)
        nodes[id] = Node(by_id[id], x, y, textwrap.wrap(by_id[id]["title"], LINE, max_lines=2, placeholder="…"))
    return Graph(
        max((node.x for node in nodes.values()), default=0) + WIDTH,
        max((node.y for node in nodes.values()), default=0) + HEIGHT,
        list(nodes.values()),
        [_edge(nodes[each], node) for id, node in nodes.items() for each in after[id]],
    )


def _edge(start: Node, end: Node) -> str:
    """An edge that skips columns runs in the gap between two rows, so that it never passes under a node."""
    gap = COLUMN - WIDTH
    x, y = start.x + WIDTH, start.y + HEIGHT // 2
    path = f"M{x} {y}"
    if end.x - x > gap:
        lane = start.y + (HEIGHT + ROW) // 2
        path += f"{_bend(x, y, x + gap, lane)}H{end.x - gap}"
        x, y = end.x - gap, lane
    return path + _bend(x, y, end.x - 2, end.y + HEIGHT // 2)


def _bend(x: int, y: int, to_x: int, to_y: int) -> str:
    middle = (x + to_x) // 2
    return f"C{middle} {y} {middle} {to_y} {to_x} {to_y}"
