"""What a release stored opens, whole, in every later one. The simulation wrote these files: never remake one."""

import gzip
from collections import Counter
from pathlib import Path

from factory.store.format import VERSION

HERE = Path(__file__).parent


def test_each_format_has_a_stored_database():
    assert {path.name for path in HERE.glob("*.db.gz")} == {f"format-{n}.db.gz" for n in range(1, VERSION + 1)}


def test_a_database_of_format_1_opens_whole(shop):
    def contents():
        statuses = Counter(task["status"] for task in shop.json("task", "list"))
        return statuses, len(shop.json("goal", "list")), len(shop.json("runs", "--chores"))

    shop.home.database.write_bytes(gzip.decompress((HERE / "format-1.db.gz").read_bytes()))
    stored = ({"cancelled": 3, "held": 4, "landing": 1, "merged": 1, "todo": 1}, 3, 125)
    assert contents() == stored

    with shop.store() as store:
        assert str(store.head()) == "656 9a8e9fae970872ec56ae418b63df55817d936462d67a28cec80bb0f16a1f445f"
        store.rebuild()
    assert contents() == stored
