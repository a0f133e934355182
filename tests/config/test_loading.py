import subprocess
import sys
from pathlib import Path

import msgspec
import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from factory.config import load, loading, reference, schema
from factory.domain.config import Config
from factory.domain.errors import BadInput
from factory.host.home import Home

SHOP = '[projects.shop]\nrepo = "../shop"\n'
MINE = '[runtimes.mine]\nkind = "command"\n'


def loaded(home, text):
    home.config.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(home)


def test_a_missing_file_is_the_defaults(home):
    assert load(home) == Config()


def test_a_link_to_nowhere_is_not_the_defaults(home):
    home.config.symlink_to("gone.toml")
    with pytest.raises(BadInput, match="cannot be read"):
        load(home)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_agent = 2", "max_agent: unknown key; did you mean max_agents?"),
        (SHOP + 'chek = "x"', "projects.shop.chek: unknown key; did you mean check?"),
        (SHOP + "max_rounds = 2", "it belongs at the top"),
        ('check = "x"', "it belongs under [projects.NAME]"),
        ('[roles.reviwer]\nmodel = "x"', "roles.reviwer: unknown key; did you mean reviewer?"),
        ('max_agents = "2"', 'max_agents: expected a whole number from 1, not "2"'),
        ("max_agents = 0", "expected a whole number from 1, not 0"),
        ("sandbox = false", 'sandbox: expected "off" or "on", not false'),
        ("[budget]\nday_usd = inf", "budget.day_usd: expected a finite number"),
        ("[budget]\nday_usd = nan", "budget.day_usd: expected a number above 0, not nan"),
        ("[projects.shop]", "projects.shop.repo: is missing"),
        ('[projects.shop]\nrepo = " "', "projects.shop.repo: is blank"),
        (SHOP + 'readable = [""]', "projects.shop.readable: has an empty entry"),
        (SHOP + 'check = "a\\u0000"', "projects.shop.check: has a NUL"),
        ('[projects."../x"]\nrepo = "x"', 'projects."../x": a project\'s name'),
        ('[projects."a\\nb"]\nrepo = "x"', 'projects."a\\nb": a project\'s name'),
        ('runtime = "claud"', "runtime: there is no [runtimes.claud] table; did you mean claude?"),
        ('[orgs.a.qa]\nruntime = "x"', "orgs.a.qa.runtime: there is no [runtimes.x]"),
        (SHOP + 'roles.qa.runtime = "x"', "projects.shop.roles.qa.runtime: there is no"),
        ('[runtimes.a]\nfallback = "b"', "runtimes.a.fallback: there is no [runtimes.b]"),
        ('[runtimes.a]\nfallback = "a"', "names the runtime itself"),
        (MINE, "runtimes.mine.command: names no program"),
        (MINE + "command = \"python3 'my agent.py'\"", 'write ["python3", "my agent.py"]'),
        (MINE + 'command = ["python3 agent.py"]', 'as in ["python3", "agent.py"]'),
        ("runtime = \u201cclaude\u201d", "curly quotes"),
        ("max_agents\u00a0= 2", "no-break space"),
        (SHOP + 'check = "make\u00a0test"', "projects.shop.check: has a no-break space"),
        ('nomad_address = "nomad.example.com:4646"', "nomad_address: expected an http or https URL"),
        ('nomad_address = "https://:4646"', "nomad_address: expected an http or https URL"),
        (SHOP + 'protected = ["app/[post-id]/"]', "projects.shop.protected: `app/[post-id]/` is not a pattern"),
        ('[runtimes.a]\nenv = ["NOMAD_TOKEN"]', "runtimes.a.env: NOMAD_TOKEN would give agents the cluster"),
        ("runtime = claude", "text goes in quotes"),
        ("max_agents = 2".encode("utf-16"), "save it as UTF-8"),
        ("max_agents = 2".encode("utf-16-le"), "save it as UTF-8"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 1_000_001, "longer than the limit", id="long"),
    ],
)
def test_a_mistake_gets_one_line_that_names_the_file_and_the_fix(home, text, message):
    with pytest.raises(BadInput) as error:
        loaded(home, text)
    [line] = str(error.value).splitlines()
    assert line.startswith(f"{home.config}: ")
    assert message in line


def test_a_file_saved_on_windows_loads_the_same(home):
    text = SHOP + 'check = """\nmake\nmake test\n"""\n'
    assert loaded(home, "\ufeff" + text.replace("\n", "\r\n")) == loaded(home, text)


@pytest.mark.parametrize("url", ["http://127.0.0.1:4646", "https://nomad.example.com/", "http://[::1]:4646"])
def test_nomads_address_is_a_url(home, url):
    assert loaded(home, f'nomad_address = "{url}"').nomad_address == url


def test_a_blank_check_is_no_check(home):
    assert loaded(home, SHOP + 'check = " \\n"').projects["shop"].check is None


def test_paths_start_at_the_folder_of_the_file(home):
    config = loaded(home, SHOP + 'readable = ["~/data"]\nroles.qa.plugins = ["p"]\n[orgs.a.qa]\nplugins = ["q"]')
    shop = config.projects["shop"]
    assert shop.repo == str(home.root.parent / "shop")
    assert shop.readable == (str(Path.home() / "data"),)
    assert shop.roles["qa"].plugins == (str(home.root / "p"),)
    assert config.orgs["a"]["qa"].plugins == (str(home.root / "q"),)


@pytest.mark.parametrize("url", ["https://example.com/a.git", "git@example.com:a/b.git", "box:a", "file:///srv/a"])
def test_a_url_is_left_alone(home, url):
    assert loaded(home, f'projects.a.repo = "{url}"').projects["a"].repo == url


def test_a_command_names_files_beside_the_settings_but_never_the_factorys_own(home):
    for name in ("agent.py", "factory.db"):
        (home.root / name).touch()
    others = [".", "config.toml", "factory.db", "x" * 5000]
    config = loaded(home, MINE + f"command = {['python3', 'agent.py', *others]}")
    assert config.runtimes["mine"].command == ("python3", str(home.root / "agent.py"), *others)


VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text("a~/: \n", max_size=4) | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["repo", "qa"]), inner, max_size=2),
    max_leaves=3,
)


@given(st.sampled_from(list(schema.all_keys(Config))), VALUES)
def test_any_value_at_any_key_loads_or_is_explained_by_key(key, value):
    for name in reversed(key):
        value = {name: value}
    home = Home(Path("/nowhere"))
    try:
        assert isinstance(loading.parse(tomlkit.dumps(value), home), Config)
    except BadInput as error:
        [line] = str(error).splitlines()
        assert line.startswith(f"{home.config}: {key[0]}")


def test_loading_imports_nothing_heavy(home):
    home.config.write_text(SHOP)
    code = "import sys, factory.config as c, factory.host.home as h; c.load(h.Home.locate()); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tomlkit", "difflib", "psutil", "click", "factory.config.explain"} & set(modules)


def test_the_reference_explains_every_key():
    text = reference.markdown()
    assert f"| `max_agents` | a whole number from 1 | `{Config().max_agents}` | Agents at once" in text
    assert "| `repo` | a string | required |" in text
    assert "|  |\n" not in text
    for field in msgspec.structs.fields(Config):
        assert f"`{field.name}`" in text or f"`[{field.name}" in text
