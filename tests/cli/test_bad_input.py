import io
import shlex

import pytest

from tests.support import repos

TAKE_AN_ID = (
    *("why {}", "diff {}", "runs {}", "log {}", "approve {}", "reject {} No", "hold {}", "stop {}", "retry {}"),
    *("tell {} Hello", "answer {} Yes", "verdict {} qa pass Fine", "goal show {}", "goal cancel {}"),
    *("task show {}", "task cancel {}", "task edit {} --spec New", "task add Next --after {}", "task list --goal {}"),
)
BAD_IDS = ("t99", "g99", "r99", "t0", "1", "T-", "", "../t1", "t1 or 1=1", "t" + "9" * 30, "\x1b[2Jt1", "t\udcff")


def refused(factory, shop, line, *more):
    """One line, exit 2, and nothing has changed."""

    def state():
        with shop.store() as store:
            return store.head(), shop.home.config.read_text()

    before = state()
    code, out, err = factory(line, *more)
    assert (code, out, len(err.splitlines())) == (2, "", 1), (line, err)
    assert err.startswith("factory: ") and "\x1b" not in err and len(err) < 500
    assert state() == before
    return err


@pytest.mark.parametrize("command", TAKE_AN_ID)
def test_a_bad_id_is_refused(factory, shop, command):
    for id in BAD_IDS:
        refused(factory, shop, command.format(shlex.quote(id)))


BAD = {
    "stauts": "Did you mean 'status'",
    "--nope": "--nope",
    "task nope": "nope",
    "run --nope": "--nope",
    "run ''": "empty",
    "run one two": "two",
    "run --file missing.md": "missing.md",
    "run --file .": "directory",
    "ask": "request",
    "ask ' '": "empty",
    "ask Hello --project shpo": "shop",
    "ask Hello --project ''": "no project",
    "ask Hello --org nope": "nope",
    "ask Hello --file shop/README.md": "not both",
    "ask --file binary": "UTF-8",
    "ask \udcff": "UTF-8",
    "tick now": "now",
    "init here": "here",
    "project add missing": "missing",
    "project add binary": "binary",
    "project add agents": "agents",
    "project add other --name ../up": "name",
    "project add other --name shop": "already",
    "project add other --base nope": "nope",
    "project add shop": "already the project shop",
    "project add ''": "empty",
    "project add ~nobody-at-all/shop": "not in a git repository",
    "backup ''": "empty",
    "backup unmounted/": "no folder",
    "export ''": "empty",
    "cancel t1": "Did you mean 'task cancel'",
    "config set nomad_address nomad.example.com:4646": "an http or https URL",
    "project try nope": "nope",
    "project remove nope": "nope",
    "config get max_agnets": "max_agents",
    "config set max_agnets 2": "max_agents",
    "config set max_agents many": "max_agents",
    "config set max_agents 0": "max_agents",
    "config set runtime nope": "nope",
    "config unset nope": "nope",
    "task add": "TITLE",
    "task add ' '": "title",
    "task add 'Two\nlines'": "title",
    "task add \udcff": "UTF-8",
    "task add Next --project nope": "nope",
    "task add Next --accept ''": "blank",
    "task add Next --priority high": "--priority",
    "task add Next --spec two words": "(words). See",
    "hold t1 Why --reason Because": "not both",
    "task edit t1": "what to change",
    "task edit t1 --title ''": "title",
    "task list --status nope": "--status",
    "task list --project nope": "nope",
    "task list --limit -1": "--limit",
    "goal list --limit 99999999999999999999": "--limit",
    "runs --limit x": "--limit",
    "log --kind deneid": "denied",
    "status --nope": "--nope",
    "verdict t1 coder pass Fine": "reviewer",
    "tell t1 ''": "empty",
    "resume nope": "nope",
    "guard check --role nope -- ls": "nope",
    "demo --port 8080": "--serve",
    "demo --serve --port 70000": "--port",
}


@pytest.mark.parametrize("group", sorted({line.split()[0] for line in BAD}))
def test_a_bad_path_option_or_text_is_refused_with_its_cause(factory, shop, group):
    (shop.folder / "binary").write_bytes(b"\xff\xfe\0")
    repos.make_repo(shop.folder / "other")
    for line, cause in BAD.items():
        if line.split()[0] == group:
            assert cause in refused(factory, shop, line), line


def test_with_no_terminal_and_no_chosen_editor_none_is_started(factory, shop, monkeypatch):
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.delenv("EDITOR", raising=False)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert "no terminal" in refused(factory, shop, "config edit")


@pytest.mark.parametrize("command", ["ask", "task add", "task add Next --spec", "tell t1"])
def test_text_past_the_limit_is_refused(factory, shop, command):
    assert "characters" in refused(factory, shop, command, "x" * 100_001)


@pytest.mark.parametrize("command", ["tick", "run", "ask Hello", "task add Next", "project list", "config show"])
def test_a_typo_in_the_config_names_the_key_and_the_nearest_valid_one(factory, shop, command):
    shop.configure(max_ronuds=2)
    message = refused(factory, shop, command)
    assert "max_ronuds" in message and "max_rounds" in message
