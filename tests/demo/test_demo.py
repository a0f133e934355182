import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from factory.demo.model import ScriptedModel, steps
from tests.demo.refusals import unauthorized
from tests.support import repos
from tests.support.factory import FACTORY

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Run for a user with a factory, a login, a key, a proxy, their own `claude` and awkward git settings."""
    user, scratch = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("tmp")
    own = {
        ".claude/.credentials.json": '{"token": "users-secret"}',
        ".gitconfig": "[commit]\ngpgsign = true\n",
        "factory/config.toml": "not even TOML",
        "bin/99.0.0": "#!/bin/sh\nexit 1\n",
    }
    repos.write(user, own)
    (user / "bin/99.0.0").chmod(0o755)
    (user / "bin/claude").symlink_to("99.0.0")
    before = contents(user)
    with ScriptedModel(steps(unauthorized())) as theirs:
        env = {
            **dict.fromkeys(("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"), "users-secret"),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "http_proxy", "https_proxy"), theirs.url),
            **dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "GIT_DIR"), str(user)),
            "FACTORY_HOME": str(user / "factory"),
            "PATH": f"{user}/bin:{os.environ['PATH']}",
            "TMPDIR": str(scratch),
        }
        out = run(*FACTORY, "demo", env=env, cwd=user)
    (folder,) = scratch.glob("factory-demo-*")
    return SimpleNamespace(out=out, folder=folder, untouched=contents(user) == before, requests=theirs.requests)


def logged(demo, kind):
    env = os.environ | {"FACTORY_HOME": str(demo.folder / "factory")}
    return [json.loads(line) for line in run(*FACTORY, "log", "--kind", kind, "--json", env=env).splitlines()]


def test_it_says_that_the_model_is_scripted_and_the_costs_made_up(demo):
    assert "The model is scripted, so its tokens and costs are made up" in demo.out


def test_three_tasks_land_and_the_product_works(demo):
    for subject in repos.git(demo.folder / "tab", "log", "--merges", "--format=%h %s").splitlines():
        assert subject in demo.out
    assert sorted(event["task"] for event in logged(demo, "merged")) == ["T-0001", "T-0002", "T-0003"]
    assert run(sys.executable, "-m", "tab", "10", "3", cwd=demo.folder / "tab") == "3.34 3.33 3.33\n"


def test_the_guard_denies_one_call_and_review_sends_back_one_change(demo):
    (denial,) = logged(demo, "denied")
    assert "git push" in json.dumps(denial) and "guard denied" in demo.out
    verdicts = [event["body"]["verdict"] for event in logged(demo, "verdict_given")]
    (faulty,) = {verdict["commit"] for verdict in verdicts if not verdict["passed"]}
    code = repos.git(demo.folder / "tab", "show", f"{faulty}:tab/split.py")
    assert run(sys.executable, "-c", f"{code}\nprint(sum(split(1000, 3)))") == "999\n"


def test_nothing_of_the_users_is_used_or_changed(demo):
    assert demo.untouched and demo.requests == []
    assert [path for path, data in contents(demo.folder).items() if b"users-secret" in data] == []


def test_the_command_that_it_suggests_works(demo):
    (line,) = re.findall(r"FACTORY_HOME=.* why t2", demo.out)
    assert "[x] judge" in run("sh", "-c", line)


def test_with_serve_it_shows_a_fictional_history(tmp_path):
    command, env = [*FACTORY, "demo", "--serve", "--port", "0"], os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as server:
        try:
            url = server.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            page = build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(url, timeout=60).read().decode()
        finally:
            server.terminate()
    assert "fictional" in page.lower()
    assert not Path(os.environ["FACTORY_HOME"]).exists()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_when_installed_elsewhere_with_freshly_resolved_dependencies(tmp_path, source):
    listed = repos.git(ROOT, "-c", "safe.directory=*", "ls-files", "--cached", "--others", "--exclude-standard")
    checkout = tmp_path / "checkout"
    for name in listed.splitlines():
        if (ROOT / name).is_file():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, checkout / name)
    repos.make_repo(checkout, {".gitattributes": ""})
    places = {"UV_TOOL_DIR": tmp_path / "tools", "UV_TOOL_BIN_DIR": tmp_path / "bin", "TMPDIR": tmp_path}
    options = {"cwd": tmp_path, "env": os.environ | places | {"UV_PYTHON": sys._base_executable}}
    uv, package = (sys.executable, "-m", "uv"), f"git+{checkout.as_uri()}"
    if source == "wheel":
        run(*uv, "build", "--wheel", "--out-dir", "dist", checkout, **options)
        (package,) = tmp_path.glob("dist/*.whl")
    run(*uv, "tool", "install", "--compile-bytecode", package, **options)
    shutil.rmtree(checkout)
    assert "T-0003: Add the command line" in run(tmp_path / "bin/factory", "demo", **options)
