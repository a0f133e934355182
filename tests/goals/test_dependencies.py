from msgspec.structs import replace

from factory.domain import owner
from tests.support.office import planned, review


def edit(office, id, spec):
    office.desk.decide(office.store.task(id), lambda task: owner.edit(task, replace(task.brief, spec=spec)))


def test_a_coder_starts_on_what_came_before_and_is_told_of_it(office):
    office.plan(planned("second", after=["first"]), planned("first"))
    assert office.due() == [("coder", "T-0001")]
    assert office.standing("T-0002")["reason"] == "it waits for T-0001 to merge"
    office.answer("coder", status="done", summary="Prices are now in cents.")
    office.until("coder", "T-0002")
    assert "Prices are now in cents." in office.prompt("coder")
    assert office.run("coder").order.base == office.store.task("T-0001").merge


def test_tasks_whose_scopes_overlap_take_turns(office):
    office.plan(planned("a", scope=["src/"]), planned("b", scope=["src/cart.py"]), planned("c", scope=["docs/*.md"]))
    assert office.due() == [("coder", "T-0001"), ("coder", "T-0003")]
    office.until("coder", "T-0002")
    assert office.status("T-0001") == "merged"


def test_a_cancelled_dependency_goes_to_the_lead_or_else_to_the_owner(office):
    office.plan(planned("a"), planned("b", after=["a"]))
    direct = office.add(after=["T-0001"])
    office.desk.cancel(office.store.task("T-0001"), "")
    assert office.due() == [("lead", "T-0002")]
    assert "T-0001, which was cancelled" in office.prompt("lead")
    assert office.standing(direct)["command"] == f"factory retry {direct}"
    office.answer("lead", action="clarify", reason="Go on without it.")
    office.shop("retry", direct)
    assert set(office.due()) == {("coder", "T-0002"), ("coder", direct)}


def test_an_edit_voids_a_tasks_passes(office):
    task = office.add()
    office.until("judge")
    edit(office, task, "And in blue.")
    assert office.due() == [("reviewer", task), ("qa", task)]
    assert "And in blue." in office.prompt("reviewer")


def test_only_the_owners_edit_clears_a_fail(office):
    office.configure(max_rounds=1)
    office.plan(planned("a"))
    office.until("reviewer")
    office.answer("qa")
    office.answer("reviewer", **review("It is red."))
    office.answer("lead", action="clarify", reason="Red is fine.", spec="Any colour.")
    assert office.due() == [("coder", "T-0001")]
    assert "It is red." in office.prompt("coder")
    edit(office, "T-0001", "Red, as I want it.")
    assert office.status("T-0001") == "reviewing"
