"""Every way of changing the log or its views is refused, or caught."""

import json
import sqlite3

import pytest

from factory.domain import facts
from factory.domain.work import About
from factory.reports.audit import audit
from tests.queue.support import approved, submitted, vouch


def problem(books):
    """In the log and its views alone."""
    with books.store() as store:
        return audit(store, (), None).problem


def test_an_honest_history_passes_and_the_result_is_kept_outside_the_log(books):
    before = books("log").stdout
    found = books.json("audit")
    assert (found["ok"], found["commits"], found["events"]) == (True, 2, len(before.splitlines()))
    assert [each["subject"] for each in found["projects"]["shop"]["owner"]["newest"]] == ["Take notes", "Start"]
    kept = json.loads((books.home.root / "audit.json").read_text())
    assert kept == {key: found[key] for key in ("at", "ok", "events", "commits", "problem")}
    assert books("log").stdout == before


def test_a_break_is_named_in_one_line_and_recorded(books):
    books.sql("update tasks set title = 'Other' where id = 'T-0002'")
    done = books("audit", expect=5)
    named = "the view `tasks` disagrees with the log on T-0002, in title; `factory audit --rebuild` derives it again"
    assert (done.stdout, done.stderr) == ("", f"factory: {named}\n")
    assert json.loads((books.home.root / "audit.json").read_text())["ok"] is False
    assert "T-0002" in json.loads(books("audit", "--json", expect=5).stdout)["problem"]
    books("audit", "--rebuild")
    assert "Other" not in books("task", "list").stdout


EDITS = {
    "update": ("update events set at = at + 1 where seq = 7", "event 7 "),
    "delete": ("delete from events where seq = 7", "event 7 is missing"),
    "replace": (
        "replace into events select 7, at, kind, project, goal, task, run, body, hash from events limit 1",
        "7 ",
    ),
    "reorder": (
        "update events set seq = -seq where seq in (7, 8); update events set seq = 15 + seq where seq < 0",
        "event 7 ",
    ),
    "truncate": ("delete from events where seq > 20", "the view `tasks`"),
    "behead": ("delete from events where seq < 3", "event 1 is missing"),
    "empty": ("delete from events", "has T-0001, and the log does not"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_of_the_events_is_refused_and_past_the_triggers_it_is_caught(books, edit):
    statement, named = EDITS[edit]
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        books.sql(statement)
    with books.unguarded():
        books.sql(statement)
    assert named in problem(books)


@pytest.mark.parametrize(
    "statement",
    [
        "drop trigger events_are_not_deleted",
        "drop trigger events_are_appended;"
        "create trigger events_are_appended before insert on events begin select 1; end",
        "create trigger events_are_lost before insert on events begin select raise(ignore); end",
    ],
)
def test_a_changed_trigger_is_caught(books, statement):
    books.sql(statement)
    assert "the trigger events_are_" in problem(books)


def test_an_index_that_hides_events_is_caught(books):
    hiding = "create index events_by_task on events (task) where task is not null"
    books.sql(f"""
        drop index events_by_task; {hiding} and kind != 'verdict_given';
        pragma writable_schema = on; update sqlite_schema set sql = '{hiding}' where name = 'events_by_task'
    """)
    assert "events_by_task" in problem(books)


def test_an_edit_of_any_column_of_any_view_is_caught(books):
    with books.store() as store:
        store.append(About("shop", "G-001"), facts.Requested("More"))
        tables = {row["name"] for row in store.query("select name from sqlite_schema where type = 'table'")}
        for table in tables - {"events", "waits", "_sqlite_migrations"}:
            for column in store.query(f"select name from pragma_table_info('{table}')"):
                store.connection.execute("begin")
                store.connection.execute(
                    f"update {table} set {column['name']} = 999 where rowid = (select max(rowid) from {table})"
                )
                assert f"`{table}`" in audit(store, (), None).problem, column
                store.connection.rollback()
    assert problem(books) is None


@pytest.mark.parametrize(
    "statement", ["delete from runs where number = 3", "delete from runs", "alter table runs drop model"]
)
def test_a_missing_row_or_view_is_caught(books, statement):
    books.sql(statement)
    assert problem(books).startswith(("the view `runs` does not have R-0000", "the database is damaged"))


@pytest.mark.parametrize("body", ["{", '{"kind": "frozen"}', '{"kind": "task_filed", "brief": 1}'])
def test_an_unreadable_event_with_a_right_hash_is_named(books, body):
    with books.store() as store:
        row = next(store.rows("kind = 'task_filed'"))._replace(seq=store.head().seq + 1, body=body)
        store.connection.execute(
            "insert into events values (?,?,?,?,?,?,?,?,?)", (*row[:-1], row.digest(store.head().hash))
        )
    assert f"event {row.seq} (task_filed) is unsound" in problem(books)


def test_a_chain_rewritten_with_fresh_hashes_no_longer_meets_its_anchor(books):
    books.rewrite(lambda rows: [row._replace(body=row.body.replace("Looked.", "Superb.")) for row in rows])
    assert problem(books) is None
    assert "it was rewritten" in books("audit", expect=5).stderr


@pytest.mark.parametrize("kept", [0, 3, 25])
def test_a_log_cut_short_with_views_to_match_is_caught_by_the_base(books, kept):
    books.rewrite(lambda rows: rows[:kept])
    assert problem(books) is None
    assert "the log has lost it" in books("audit", expect=5).stderr


def test_a_log_that_was_cut_to_nothing_is_a_break(books):
    for path in books.home.root.glob("factory.db*"):
        path.write_bytes(b"")
    assert "factory restore" in books("audit", expect=5).stderr


def test_a_deleted_log_does_not_pass(books):
    for path in books.home.root.glob("factory.db*"):
        path.unlink()
    assert "the log has lost it" in books("audit", expect=5).stderr


@pytest.mark.parametrize(
    ("kind", "old", "new", "reason"),
    [
        ("verdict_given", '"passed":true', '"passed":false', "condition `reviewer`"),
        ("verdict_given", '"revision":1', '"revision":2', "condition `reviewer`"),
        ("policy_set", '"check":', '"reviewers":2,"check":', "1 more needed"),
        ("policy_set", '"check":', '"approve_all":true,"check":', "condition `approval`"),
        ("run_ended", '"exit_code":0', '"exit_code":1', "have not passed on the tree"),
    ],
)
def test_the_gate_is_asked_again_at_each_landing(books, kind, old, new, reason):
    books.rewrite(lambda rows: [r._replace(body=r.body.replace(old, new)) if r.kind == kind else r for r in rows])
    assert f"event {books.seq('landing_decided')} decides to land T-0001, which the gate refuses" in problem(books)
    assert reason in problem(books)


def test_a_landing_is_judged_by_the_policy_of_its_day(books):
    books.project(reviewers=3, autonomy="approve", check="false")
    books("tick")
    assert len(books.facts("policy_set")) == 2
    books("audit")


def test_a_task_that_merged_without_a_landing_is_caught(books):
    id = submitted(books, {"c.txt": "c\n"})
    with books.store() as store:
        store.append(store.task(id).about, facts.Merged("a" * 40))
    assert f"{id} merged, and no landing did that" in problem(books)


@pytest.mark.parametrize("view", ["tasks", "projects", "controls"])
def test_an_edited_view_lands_nothing(books, view):
    """In each case the log forbids the landing, and the view is made to say otherwise."""
    if view == "tasks":
        vouch(books, submitted(books, {"c.txt": "c\n"}), ("reviewer", "qa"))
        forged = "json_set(json_extract(record, '$.verdicts[0]'), '$.role', 'judge')"
        edit = f"json_insert(record, '$.verdicts[#]', {forged}) where id = 'T-0003'"
    elif view == "projects":
        books.project(autonomy="approve")
        approved(books, {"c.txt": "c\n"})
        books.project(autonomy=None)
        edit = "json_remove(record, '$.policy.approve_all')"
    else:
        approved(books, {"c.txt": "c\n"})
        books("freeze")
        edit = "json_remove(record, '$.frozen')"
    books.sql(f"update {view} set record = {edit}")
    assert f"`{view}`" in problem(books)
    books.run(expect=4)
    assert books.landed() == ["T-0001", "T-0002"]
    assert "factory audit" in books.task("T-0003")["reason"]
