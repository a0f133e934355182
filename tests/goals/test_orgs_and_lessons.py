import pytest

from factory.desk import lessons
from factory.domain.errors import BadInput
from factory.domain.project import MAX_LESSON, MAX_LESSONS
from tests.support import repos
from tests.support.office import planned


def test_an_org_casts_a_goals_roles_and_those_of_its_tasks(office):
    runtimes = office.shop.config["runtimes"]
    thrifty = {"boss": {"model": "tiny"}, "coder": {"runtime": "other", "model": "small"}}
    office.configure(runtimes=runtimes | {"other": runtimes["scripted"]}, orgs={"thrifty": thrifty})
    office.plan(planned("a"), org="thrifty")
    office.add()
    assert office.shop.runs("boss")[0]["model"] == "tiny"
    cast = [(run.order.runtime, run.order.model) for run in office.agents()]
    assert cast == [("other", "small"), ("scripted", "standard")]
    with pytest.raises(BadInput, match="thrifty"):
        office.desk.ask("shop", "More", org="thrifti")


def test_orgs_share_one_spawn_gate(office):
    office.configure(max_agents=2, orgs={"a": {}, "b": {}})
    for org in "abab":
        office.desk.ask("shop", "Something", org)
    assert office.due() == [("boss", "G-001"), ("boss", "G-002")]


def test_the_owner_extends_a_role_overall_and_for_one_project(office, tmp_path):
    (plugin := tmp_path / "plugin").mkdir()
    docs = {"docs": {"command": "docs-server"}}
    other = {"repo": str(repos.make_repo(tmp_path / "other")), "check": "true"}
    office.shop.project(roles={"coder": {"prompt": "Use cents.", "mcp_servers": docs}})
    office.configure(
        roles={"coder": {"prompt": "Write British English.", "plugins": [str(plugin)]}},
        projects=office.shop.config["projects"] | {"other": other},
    )
    here, there = (office.job("coder", office.add(project=name)) for name in ("shop", "other"))
    assert here.packet.instructions.endswith("Write British English.\n\nUse cents.")
    assert there.packet.instructions.endswith("Write British English.")
    assert (here.role.plugins, here.role.mcp_servers) == ((str(plugin),), docs)
    assert (there.role.plugins, there.role.mcp_servers) == ((str(plugin),), {})
    office.until("reviewer")
    assert "British" not in office.job("reviewer").packet.instructions


def test_a_lesson_is_admitted_when_its_task_merges_and_given_to_later_runs(office):
    kept, dropped = office.add(), office.add()
    office.answer("coder", dropped, status="done", lessons=["Never admitted."])
    office.desk.cancel(office.store.task(dropped), "")
    office.answer("coder", kept, status="done", lessons=["Prices are\nin cents.", "x" * 1000])
    office.until("judge")
    assert "in cents." in office.prompt("judge")
    assert office.store.project("shop").lessons == ()
    office.until()
    assert office.store.project("shop").lessons == ("Prices are in cents.", "x" * MAX_LESSON)
    assert "Prices are in cents." in office.prompt("coder", office.add())


def test_a_new_lesson_evicts_the_agents_oldest_and_never_the_owners(office):
    def learn(*learnt):
        office.add()
        office.answer("coder", status="done", lessons=list(learnt))
        office.until()
        return office.store.project("shop").lessons

    owners = tuple(f"Lesson {number}" for number in range(MAX_LESSONS - 2))
    for text in owners:
        lessons.add(office.desk, "shop", text)
    assert learn("Oldest.", "Old.", "New.") == (*owners, "Old.", "New.")
    with pytest.raises(BadInput, match="lesson remove"):
        lessons.add(office.desk, "shop", "One more")
    lessons.edit(office.desk, "shop", MAX_LESSONS - 1, "Old, and now mine.")
    assert learn("Newest.") == (*owners, "Old, and now mine.", "Newest.")


def test_the_owner_edits_lessons(office):
    shop = office.shop
    for text in ("One", "Two", "One"):
        lessons.add(office.desk, "shop", text)
    shop("lesson", "add", "Three\x1b[2J")
    shop("lesson", "edit", 2, "Deux")
    shop("lesson", "remove", 1)
    assert "no lesson 0" in shop("lesson", "remove", 0, expect=2).stderr
    for text in (" ", "x" * (MAX_LESSON + 1)):
        with pytest.raises(BadInput, match="characters"):
            lessons.edit(office.desk, "shop", 1, text)
    assert shop.json("lesson", "list") == [
        {"number": 1, "by": "owner", "text": "Deux"},
        {"number": 2, "by": "owner", "text": "Three"},
    ]
