import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from factory.cli.config import config
from factory.config import edit, load, loading
from factory.domain.config import Config
from factory.domain.errors import BadInput


def factory_config(*arguments, **env):
    result = CliRunner().invoke(config, arguments, env=env, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_starter_is_the_defaults_and_never_replaces_a_file(home):
    edit.create(home)
    assert load(home) == Config()
    home.config.write_text("max_agents = 9")
    edit.create(home)
    assert load(home).max_agents == 9


def test_the_starters_example_loads(home):
    example = "\n".join(line[4:] for line in edit.STARTER.splitlines() if line.startswith("#   "))
    assert loading.parse(example, home).projects["shop"].check == "make test"


def test_an_edit_keeps_comments_and_puts_a_top_level_key_above_the_tables(home):
    home.config.write_text('\ufeff# mine\n[projects.shop]  # the shop\nrepo = "../shop"\ncheck = "a"  # why\n')
    factory_config("set", "max_agents", "2")
    factory_config("set", "projects.shop.check", "true")
    assert (load(home).max_agents, load(home).projects["shop"].check) == (2, "true")
    assert all(kept in home.config.read_text() for kept in ("# mine", "# the shop", "# why", '"../shop"'))


@pytest.mark.parametrize(
    "text",
    [
        'projects = {a = {repo = "a"}}',
        'projects.a.repo = "a"\nreviewers = 2',
        '[projects]\na = {repo = "a"}',
        '[projects.a]\nrepo = "a"\n[budget]\nday_usd = 3\n[projects.z]\nrepo = "z"',
    ],
)
def test_edits_work_however_the_tables_are_written(home, text):
    home.config.write_text(text)
    before = load(home)
    edit.add_project(home, "my.app", home.root, check="make", setup=None, protected=("a/",))
    edit.set_value(home, 'projects."my.app".roles.qa.model', "light")
    added = load(home).projects["my.app"]
    assert (added.check, added.setup, added.protected, added.roles["qa"].model) == ("make", None, ("a/",), "light")
    edit.remove_project(home, "my.app")
    assert load(home) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("set", "max_agent", "2"), "did you mean max_agents"),
        (("set", "max_agents", "-1"), "whole number from 1"),
        (("set", "max_agents", "two"), "whole number from 1"),
        (("set", "max_agents.x", "2"), "max_agents is not a table"),
        (("set", "runtime", "other"), "there is no"),
        (("set", "projects.shop.check", "\udcff"), "not UTF-8"),
        (("set", "projects.shpo.check", "x"), "did you mean shop"),
        (("set", "a b", "2"), "is not a key"),
        (("get", "projects.shpo.check"), "did you mean shop"),
        (("unset", "max_agent"), "did you mean max_agents"),
        (("unset", "projects.shop.repo"), "repo: is missing"),
    ],
)
def test_a_bad_command_changes_nothing(home, arguments, message):
    edit.add_project(home, "shop", "../shop")
    before = home.config.read_text()
    with pytest.raises(BadInput, match=message):
        factory_config(*arguments)
    assert home.config.read_text() == before


def test_a_project_is_added_once_and_removed_once(home):
    edit.add_project(home, "shop", "a")
    with pytest.raises(BadInput, match="already"):
        edit.add_project(home, "shop", "b")
    edit.remove_project(home, "shop")
    with pytest.raises(BadInput, match="no project shop"):
        edit.remove_project(home, "shop")


def test_unset_mends_a_typo_and_restores_a_default(home):
    home.config.write_text("max_agent = 2\nmax_rounds = 9\n")
    for key in ("max_agent", "max_rounds", "max_rounds"):
        factory_config("unset", key)
    assert load(home) == Config()


def test_edits_at_the_same_time_are_all_kept(home):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: edit.add_project(home, f"p{number}", "x"), range(16)))
    assert len(load(home).projects) == 16


def test_a_linked_file_stays_linked(home, tmp_path):
    (tmp_path / "mine.toml").touch()
    home.config.symlink_to(tmp_path / "mine.toml")
    edit.set_value(home, "max_agents", 7)
    assert "max_agents = 7" in (tmp_path / "mine.toml").read_text()


def test_show_and_get_give_the_values_in_force(home):
    edit.add_project(home, "shop", "/shop")
    factory_config("set", "projects.shop.ports", "[5432]")
    assert json.loads(factory_config("show", "--json"))["budget"]["day_usd"] == Config().budget.day_usd
    assert loading.parse(factory_config("show"), home) == load(home)
    answers = [factory_config("get", f"projects.shop.{key}") for key in ("repo", "ports", "check")]
    assert answers == ["/shop\n", "[5432]\n", ""]
    assert factory_config("path") == f"{home.config}\n"


def test_the_editors_work_takes_effect_if_valid_and_is_kept_aside_if_not(home):
    factory_config("edit", VISUAL="sed -i '1i max_agents = 3'")
    assert (load(home).max_agents, list(home.root.glob("config-draft-*"))) == (3, [])
    with pytest.raises(BadInput, match="your version is in"):
        factory_config("edit", VISUAL="sed -i s/3/many/")
    [draft] = home.root.glob("config-draft-*")
    assert (load(home).max_agents, "many" in draft.read_text()) == (3, True)
