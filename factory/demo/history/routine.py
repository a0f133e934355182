"""Routine tasks: each of a few kinds of change, to each part of two invented products."""

from typing import NamedTuple

from factory.demo.history.script import Sketch

THINGS = {
    "shop": "order customer product coupon invoice refund review supplier parcel wishlist subscription address",
    "docs-site": "article author tag comment redirect snippet release image",
}


class Pattern(NamedTuple):
    module: str
    title: str
    accept: str
    objection: str
    before: str
    after: str


PATTERNS = (
    Pattern(
        "listing",
        "Paginate the THING list",
        "A page holds at most 50 rows, and gives a cursor for the next.",
        "The last row of a page comes again as the first of the next: the cursor is compared with `>=`.",
        'def page(db):\n    return db.all("select * from THING")\n',
        "PAGE = 50\n\n\ndef page(db, after=0):\n"
        '    rows = db.all("select * from THING where id > ? order by id limit ?", after, PAGE)\n'
        "    return rows, rows[-1].id if len(rows) == PAGE else None\n",
    ),
    Pattern(
        "lookup",
        "Answer 404 for an unknown THING",
        "An unknown id gives 404 and no traceback.",
        "An id that is not a number still gives 500.",
        'def find(db, id):\n    return db.all("select * from THING where id = ?", id)[0]\n',
        'def find(db, id):\n    rows = db.all("select * from THING where id = ?", id)\n'
        '    if not rows:\n        raise NotFound(f"no THING {id}")\n    return rows[0]\n',
    ),
    Pattern(
        "export",
        "Quote commas in the THING export",
        "A field with a comma or a newline survives a round trip.",
        "A field that starts with `=` is run as a formula by spreadsheets.",
        'def export(rows, file):\n    for row in rows:\n        file.write(",".join(row) + "\\n")\n',
        "import csv\n\n\ndef export(rows, file):\n    csv.writer(file).writerows(map(inert, rows))\n",
    ),
    Pattern(
        "times",
        "Store THING timestamps in UTC",
        "New timestamps carry their offset.",
        "Rows written before this change are read as if they were UTC.",
        "from datetime import datetime\n\n\ndef touch(THING):\n    THING.updated = datetime.now()\n",
        "from datetime import UTC, datetime\n\n\ndef touch(THING):\n    THING.updated = datetime.now(UTC)\n",
    ),
    Pattern(
        "search",
        "Make THING search ignore case",
        "Searching for `lamp` finds `Lamp`.",
        "`STRASSE` does not find `Straße`: use `casefold`, not `lower`.",
        "def search(rows, word):\n    return [row for row in rows if word in row.name]\n",
        "def search(rows, word):\n    word = word.casefold()\n"
        "    return [row for row in rows if word in row.name.casefold()]\n",
    ),
    Pattern(
        "removal",
        "Keep a deleted THING for 30 days",
        "A deleted row is hidden, and can be restored.",
        "Deleting twice moves the date, so the 30 days never end.",
        'def delete(db, id):\n    db.run("delete from THING where id = ?", id)\n',
        'def delete(db, id):\n    db.run("update THING set deleted = now() where id = ? and deleted is null", id)\n',
    ),
)


def catalogue() -> list[Sketch]:
    return [
        _sketch(project, thing, pattern)
        for pattern in PATTERNS
        for project in THINGS
        for thing in THINGS[project].split()
    ]


def _sketch(project: str, thing: str, pattern: Pattern) -> Sketch:
    module, title, accept, objection, before, after = (text.replace("THING", thing) for text in pattern)
    path = f"src/{thing}/{module}.py"
    spec = f"Change `{path}` only, and keep its callers working."
    criteria = (accept, "Existing callers work as before.")
    return Sketch(
        project, title, path, before, after, criteria, objection, spec, "growth" if project != "shop" else None
    )
