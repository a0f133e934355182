"""The base must show what the log says, and what happens in the ordinary course of things raises no alarm."""

import shutil

import pytest

from factory.domain import facts
from factory.domain.work import About
from factory.reports.audit import Branch, audit
from tests.queue.support import approved, desk_of
from tests.support import repos


def audited(books, change=lambda branch: branch):
    """With the chance to meddle just after the base has been fetched."""
    with desk_of(books) as desk:
        repository = desk.world.repository("shop")
        return audit(desk.store, ["shop"], lambda _: change(Branch.of(repository.clone, *repository.forge.fetch())))


def until_last(kind):
    return lambda rows: rows[: max(row.seq for row in rows if row.kind == kind)]


def test_a_commit_that_borrows_the_factorys_trailers_is_a_break(books):
    forged = repos.commit(books.repo, {"c.txt": "c\n"}, repos.git(books.repo, "log", "-1", "--format=%B"))
    assert f"commit {forged[:12]} on shop's main has the factory's trailers" in books("audit", expect=5).stderr


def test_an_amended_landing_is_a_break(books):
    repos.write(books.repo, {"b.txt": "unreviewed\n"})
    repos.git(books.repo, "commit", "-qa", "--amend", "--no-edit")
    assert repos.head(books.repo)[:12] in books("audit", expect=5).stderr


def test_a_landing_that_the_base_has_lost_is_a_break_until_the_owner_answers_for_it(books):
    lost = repos.head(books.repo)[:12]
    repos.git(books.repo, "reset", "-q", "--hard", "HEAD~")
    assert f"T-0002 landed as {lost}, which shop's main no longer holds" in books("audit", expect=5).stderr
    assert "T-0002 is gone from the base" in books("audit", "--excuse", lost).stdout
    books("audit", "--excuse", "", expect=2)


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda commit: commit._replace(tree="0" * 40), "the check passed on"),
        (lambda commit: commit._replace(parents=commit.parents[::-1]), "not the merge of the approved commit"),
        (lambda commit: commit._replace(trailers=commit.trailers | {"Factory-QA": "R-9"}), "`Factory-QA: R-9`"),
    ],
)
def test_a_commits_tree_parents_and_trailers_are_each_matched(books, spoil, named):
    assert named in audited(books, lambda branch: branch._replace(commits=map(spoil, branch.commits))).problem


def test_a_landing_that_the_log_calls_abandoned_must_not_be_on_the_base(books):
    books.rewrite(until_last("boarded"))
    with books.store() as store:
        store.append(About("shop"), facts.LandingAbandoned())
    assert "was abandoned" in audited(books).problem


def test_a_landing_that_is_decided_and_not_yet_recorded_may_be_on_the_base_or_not(books):
    books.rewrite(until_last("boarded"))
    assert (audited(books).ok, audited(books).commits) == (True, 2)
    repos.git(books.repo, "reset", "-q", "--hard", "HEAD~")
    assert (audited(books).ok, audited(books).commits) == (True, 1)


def test_a_landing_during_the_audit_raises_no_alarm(books):
    def land(branch):
        approved(books, {"c.txt": "c\n"})
        books.run()
        return branch

    found = audited(books, land)
    assert (found.ok, found.commits, len(books.landed())) == (True, 2, 3)


def test_events_that_arrive_during_the_replay_raise_no_alarm(books):
    with books.store() as reader, books.store() as writer:
        found = audit(reader, (), None, progress=lambda _: writer.append(About(), facts.Frozen("now")))
        assert (found.ok, found.events) == (True, writer.head().seq - 1)


def test_landings_that_the_owner_merged_into_another_line_are_still_verified(books):
    repos.git(books.repo, "switch", "-qc", "theirs", "main~3")
    repos.commit(books.repo, {"c.txt": "c\n"})
    repos.git(books.repo, "merge", "-q", "main")
    repos.git(books.repo, "branch", "-M", "main")
    assert books.landed() == []
    assert (audited(books).ok, audited(books).commits) == (True, 2)


def test_a_project_that_is_given_another_base_has_lost_nothing(books):
    repos.git(books.repo, "branch", "release", "main~")
    books.project(base="release")
    assert (audited(books).ok, audited(books).commits) == (True, 1)


def test_what_landed_between_a_backup_and_its_restoring_is_listed_and_later_commits_get_no_such_benefit(books):
    books.rewrite(lambda rows: rows[: books.seq("merged")])
    with books.store() as store:
        store.append(About(), facts.Restored("monday.tar.gz", (repos.head(books.repo),), ("T-0002",)))
    assert audited(books).projects["shop"].unlogged.count == 1
    approved(books, {"c.txt": "c\n"})
    books.run()
    assert "restored from an older backup" in books("audit").stdout
    assert audited(books).commits == 2
    repos.commit(books.repo, {}, "Forged\n\nFactory-Task: T-0009")
    assert "no such landing" in audited(books).problem


@pytest.mark.slow
def test_an_earlier_homes_commits_are_named_as_such_and_are_not_clean_until_the_owner_says_so(books):
    last = repos.head(books.repo)[:12]
    shutil.rmtree(books.home.root)
    books.configure()
    assert "from before this log began" in books("audit", expect=4).stderr
    approved(books, {"c.txt": "c\n"})
    books.run()
    assert f"factory audit --excuse {last}" in books("audit", expect=4).stderr
    found = books.json("audit", "--excuse", last)
    assert (found["ok"], found["commits"], found["projects"]["shop"]["excused"]["count"]) == (True, 1, 2)


def test_a_repository_that_is_gone_is_a_fault_and_the_log_is_verified_all_the_same(books):
    shutil.rmtree(books.repo)
    done = books("audit", expect=1)
    assert "The log is intact" in done.stdout
    assert "the base of shop could not be read" in done.stderr


def test_a_new_factory_has_nothing_to_hide(shop):
    assert shop.json("audit")["ok"]
