import pytest


def spoil(shop, sound, spoilt):
    with shop.store() as store:
        store.connection.execute("pragma wal_checkpoint(truncate)")
    content = shop.home.database.read_bytes()
    assert sound in content
    shop.home.database.write_bytes(content.replace(sound, spoilt))


DAMAGE = {
    "a byte in a keyword": (b"CREATE TABLE", b"CREATE T\xe9BLE", ("task list", "log --json", "audit")),
    "a byte in a column's name": (b"reason", b"r\xe9ason", ("task list", "log --json", "audit")),
    "a column's name": (b"record", b"recxrd", ("task list",)),
    "a byte in a row": (b'"title"', b'"t\xe9tle"', ("task list", "log", "log --json", "audit")),
    "a row's JSON": (b'"title":', b'"title";', ("task list", "log", "log --json")),
    "an event's kind": (b"task_filed", b"task_fixed", ("log",)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_database_is_named_in_a_line_and_can_be_restored(factory, shop, damage):
    sound, spoilt, commands = DAMAGE[damage]
    assert factory("task add Long --spec", "word " * 300).code == 0
    assert factory("backup sound.tar.gz").code == 0
    spoil(shop, sound, spoilt)
    for command in commands:
        code, _, err = factory(command)
        assert (code, len(err.splitlines())) == (5, 1) and "factory restore" in err, (command, err)
    assert factory("backup spoilt.tar.gz").code in (0, 5)
    assert factory("restore sound.tar.gz").code == 0
    assert factory("audit").code == 0
