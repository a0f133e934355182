"""The plugin in the real Claude Code. Only the model is scripted."""

import json
import os
import re
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from factory.assets import ASSETS
from factory.demo.model import bash, say, steps
from tests.support.factory import CHECK, FACTORY

INSTALLERS = ("PIP_", "UV_", "SSL_", "REQUESTS_", "http", "HTTP", "no_proxy", "NO_PROXY")


@pytest.mark.parametrize("manifest", ["marketplace.json", "plugin.json"])
def test_the_manifests_pass_strict_validation(owner, manifest):
    assert "passed" in owner.claude("plugin", "validate", "--strict", ASSETS / ".claude-plugin" / manifest)


def test_the_plugin_has_the_clis_version():
    assert json.loads((ASSETS / ".claude-plugin/plugin.json").read_text())["version"] == version("gated-factory")


def test_status_works_before_and_after_the_cli_is_installed_and_mail_comes_with_it(owner, shop):
    owner.install_plugin()
    owner.claude("-p", "/factory:status")
    assert "/factory:setup installs it" in owner.model.requests[-1].body
    owner.link_cli()
    shop("hold", shop.add("Paint the shed"), "Which colour?")
    owner.claude("-p", "/factory:status")
    assert "Paint the shed" in owner.model.requests[-1].body
    assert "1 new item(s)" in owner.model.requests[-1].body


def test_a_decision_waits_for_the_human_even_where_bash_is_allowed(owner, shop):
    owner.install_plugin()
    owner.link_cli()
    owner.model.script = steps(bash("~/.local/bin/factory freeze"), bash("~/.local/bin/factory inbox"), say("Done."))
    owner.claude("-p", "Go on.", "--allowedTools=Bash", "--permission-mode=default")
    decision, look = owner.model.requests[-1].conversation.results
    assert decision.failed
    assert "Nothing needs you" in look.text
    assert not shop.facts("frozen")


def test_factory_boss_opens_a_conversation_with_the_role_and_the_status(owner, shop):
    shop.add("Paint the shed")
    assert "Noted." in owner.run(*FACTORY, "boss")
    request = owner.model.requests[-1]
    assert "Shape a request" in request.conversation.system
    assert "Paint the shed" in request.body


@pytest.mark.slow
def test_setup_installs_the_cli_from_the_plugins_own_source_and_is_safe_to_repeat(owner, shop):
    shutil.rmtree(shop.home.root)
    owner.env |= {name: value for name, value in os.environ.items() if name.startswith(INSTALLERS)}
    owner.env |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1", "BASH_DEFAULT_TIMEOUT_MS": "600000"}
    (tools := shop.folder / "tools").mkdir()
    (tools / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    (tools / "python3").symlink_to(Path(sys.executable).resolve())
    owner.env["PATH"] += f":{tools}"
    owner.install_plugin()

    def script(conversation):
        install = re.search(r'`(sh "[^`]+/install")`', "".join(conversation.prompts))[1]
        factory = "~/.local/bin/factory"
        return steps(bash(install), bash(f"{factory} doctor"), say("Set up."))(conversation)

    owner.model.script = script
    link, installs = owner.home / ".local/bin/factory", []
    for _ in range(2):
        owner.claude("-p", "/factory:setup", "--permission-mode=default", "--allowedTools=Bash(~/.local/bin/factory *)")
        install, doctor = owner.model.requests[-1].conversation.results
        assert f"is installed as {link}" in install.text
        assert "ok       guard claude" in doctor.text
        owner.run(link, "init", "--check", CHECK)  # The hook leaves this one to the human, and `-p` has none.
        installs.append((link.resolve(), link.stat().st_mtime))
    assert installs[0] == installs[1]
    assert [each["name"] for each in json.loads(owner.run(link, "project", "list", "--json"))] == ["shop"]
    owner.model.script = steps(say("Noted."))
    owner.run(link, "boss")
    assert "Nothing is open" in owner.model.requests[-1].body
