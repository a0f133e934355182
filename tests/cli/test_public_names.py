"""What users' scripts depend on."""

import json
import sqlite3
from contextlib import closing

import click
import pytest

from factory.cli import root
from factory.domain import facts
from factory.domain.task import Brief
from factory.domain.work import About
from factory.host.home import Home
from tests.support import repos
from tests.support.factory import AGENT


def commands(group=root.factory, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_every_command_has_help_with_an_example():
    assert [name for name, command in commands() if f"factory {name}" not in command.help] == []


def test_the_home_is_in_the_xdg_data_folder_unless_it_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("FACTORY_HOME", str(tmp_path / "named"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert Home.locate().config == tmp_path / "named/config.toml"
    monkeypatch.delenv("FACTORY_HOME")
    assert Home.locate().database == tmp_path / "factory/factory.db"


def test_a_home_that_was_made_by_hand_becomes_private(factory, shop):
    shop.home.root.chmod(0o755)
    factory("task add Second")
    assert shop.home.root.stat().st_mode & 0o777 == 0o700


def test_a_task_is_filed_with_all_its_options_and_starts_nothing(factory):
    options = "--project shop --spec Why --accept A --accept B --proof true --proof : --after t1 --json"
    assert json.loads(factory(f"task add Second {options}").out) == {"id": "T-0002"}
    shown = json.loads(factory("task show t2 --json").out)
    assert [each["text"] for each in shown["criteria"]] == ["A", "B"]
    assert (shown["spec"], shown["proofs"], shown["after"]) == ("Why", ["true", ":"], ["T-0001"])
    assert factory("runs --json").out == "[]\n"


@pytest.mark.parametrize(
    "line",
    [
        "Third --accept A --accept -B --proof true : --after t1 t2",
        "Third --after=t1 t2 --accept A --accept=-B --spec --proof --proof true :",
        "--accept A --accept -B --proof true --proof : --after t1 Third --after t2",
        "--accept A --accept -B --proof true --proof : --after t1 --after t2 -- Third",
    ],
)
def test_a_list_is_given_by_repeating_its_option_or_all_at_once(factory, line):
    factory("task add Second")
    assert factory(f"task add {line}").code == 0
    shown = json.loads(factory("task show t3 --json").out)
    assert (shown["title"], [each["text"] for each in shown["criteria"]]) == ("Third", ["A", "-B"])
    assert (shown["proofs"], shown["after"]) == (["true", ":"], ["T-0001", "T-0002"])


@pytest.mark.parametrize("command", ["task cancel t1", "goal cancel g1", "hold t1", "freeze"])
@pytest.mark.parametrize("spelling", ["", "--reason"])
def test_a_reason_is_an_argument_or_an_option(factory, command, spelling):
    assert factory(f"{command} {spelling} 'release day'").code == 0
    assert "release day" in factory("log --json").out.splitlines()[-1]


@pytest.mark.parametrize("id", ["t1", "T-1", "t-0001", "T-0001"])
def test_an_id_may_be_short(factory, id):
    assert factory(f"task cancel {id}").code == 0
    (task,) = json.loads(factory("task list --json").out)
    assert {"id": "T-0001", "title": "First", "status": "cancelled"}.items() <= task.items() and "reason" in task


def test_a_linked_worktree_is_in_its_repositorys_project_and_under_its_policy(shop):
    repos.git(shop.repo, "worktree", "add", "-q", "-b", "feature", linked := shop.folder / "linked")
    shop("ask", "Anything", cwd=linked)
    assert "already the project shop" in shop("project", "add", linked, expect=2).stderr
    assert [each["name"] for each in shop.json("project", "list")] == ["shop"]


def test_the_newest_hundred_tasks_are_listed(factory, shop):
    with shop.store() as store, store.transaction():
        for _ in range(104):
            store.append(About("shop", task=store.next_id("task")), facts.TaskFiled(Brief("More")))
    assert [task["id"] for task in json.loads(factory("task list --json").out)] == [f"T-{n:04}" for n in range(6, 106)]


@pytest.mark.parametrize("listing", ["task list", "goal list", "project list", "runs", "status", "inbox", "agents"])
def test_every_listing_has_json(factory, listing):
    assert isinstance(json.loads(factory(f"{listing} --json").out), list | dict)


def test_the_log_is_json_lines(factory):
    events = [json.loads(line) for line in factory("log --json").out.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert [event["kind"] for event in events[-2:]] == ["task_filed", "requested"]


def test_text_cannot_steer_the_terminal(factory):
    factory("task add", "\x1b]0;title\x07[bold]Second")
    for command in ("task list", "task show t2", "why t2", "log", "status"):
        assert not {"\x1b", "\x07"} & set(factory(command).out)


def test_each_kind_of_ending_has_its_exit_code(factory, shop):
    assert factory("guard check --role coder -- 'git status'").code == 0
    assert factory("why t2").code == 2
    assert factory("guard check --role coder -- 'git push'").code == 3
    assert factory("approve t1").code == 4
    assert factory("audit").code == 0
    with closing(sqlite3.connect(shop.home.database)) as connection:
        connection.executescript(
            "drop trigger events_are_not_updated; update events set body = replace(body, 'First', 'Forged')"
        )
    assert factory("audit").code == 5


def test_a_home_that_cannot_be_made_is_a_fault(factory, shop, monkeypatch):
    monkeypatch.setenv("FACTORY_HOME", str(shop.repo / "README.md/home"))
    code, _, err = factory("init")
    assert code == 1 and len(err.splitlines()) == 1 and "README.md/home" in err


def test_a_hand_written_config_works_and_a_freeze_stops_only_the_landing(shop):
    (shop.home.root / "agent.py").write_text(AGENT.read_text().replace("exec(Path(sys.argv[1]).read_text())", ""))
    shop.home.config.write_text("""
        max_agents = 4
        max_rounds = 3
        runtime = "mine"
        [runtimes.mine]
        kind = "command"
        command = ["python3", "agent.py"]
        [projects.shop]
        repo = "../shop"
        check = "test -e README.md"
    """)
    shop("freeze")
    shop.add()
    assert "factory unfreeze" in shop.run(expect=4).stdout
    assert (shop.status(), shop.landed()) == ("landing", [])
    shop("unfreeze")
    shop.run(expect=0)
    assert shop.landed() == ["T-0001"]
