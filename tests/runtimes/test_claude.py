import json
import socket
import subprocess
import sys
import threading
import time

import pytest
from msgspec.structs import replace

from factory import runtimes
from factory.demo.model import bash, call, error, result, steps
from factory.domain import results
from factory.domain.config import RuntimeConfig
from factory.domain.usage import Window
from factory.guard.roles import load_role, role_names
from factory.runtimes.base import RuntimeFailure
from factory.runtimes.claude import program
from tests.demo.refusals import overloaded, rate_limited, subscription_limit, with_window
from tests.runtimes.bench import KEY, PACKET

DONE = result(summary="done")
TOKEN = "dummy-token-of-a-saved-login"
STORE = "/workspace/agent/login/.credentials.json"


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    path.chmod(mode)
    return path


def sent(bench):
    return "".join(request.body for request in bench.model.requests)


@pytest.fixture
def login(owner, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    oauth = {"accessToken": TOKEN, "expiresAt": (time.time() + 86400) * 1000, "scopes": ["user:inference"]}
    return write(owner / ".claude/.credentials.json", {"claudeAiOauth": oauth}, 0o600)


def test_the_repositorys_settings_hooks_and_servers_have_no_effect(bench):
    hook = [{"hooks": [{"type": "command", "command": "touch hooked"}]}]
    hooks = {"hooks": {"SessionStart": hook, "PreToolUse": hook}, "enableAllProjectMcpServers": True}
    write(bench.checkout / ".claude/settings.json", hooks)
    write(bench.checkout / ".mcp.json", {"mcpServers": {"x": {"command": "touch", "args": ["served"]}}})
    write(bench.checkout / "CLAUDE.md", "A branch's own orders.")
    bench.model.script = steps(bash("true"), DONE)
    bench.run()
    write(bench.checkout / ".claude/settings.local.json", {"disableAllHooks": True})
    asked, permit = [], bench.permit
    bench.permit = lambda call: asked.append(call.tool) or permit(call)
    bench.run()
    assert asked == ["Bash", "StructuredOutput"]
    assert [path.name for path in bench.checkout.glob("[!.]*")] == ["CLAUDE.md"]
    assert "own orders" not in sent(bench)


def test_mentions_and_slash_commands_stay_text(bench):
    write(bench.checkout / "notes", "canary")
    text = "/clear @/workspace/checkout/notes @notes"
    bench.run(text, packet=replace(PACKET, prompt=text))
    assert bench.model.requests[0].conversation.prompt == text
    assert "canary" not in sent(bench)


@pytest.mark.parametrize("role", role_names())
@pytest.mark.slow
def test_the_first_request_is_under_half_of_claude_codes_default(bench, role):
    packet = replace(PACKET, instructions="i" * 3000, prompt="p" * 3000, schema=results.schema(role, on_task=True))
    bench.model.script = steps(result(blocked="No."))
    assert bench.run(packet.prompt, packet=packet, tools=load_role(role).tools).result == {"blocked": "No."}
    assert bench.model.requests[0].size < 25_000


def test_tiers_name_models_unless_the_owner_says_otherwise(bench):
    bench.config = replace(bench.config, models={"strong": "my-own-model"})
    bench.run(model="light")
    bench.run(model="strong")
    light, strong = (request.conversation.model for request in bench.model.requests)
    assert "haiku" in light and strong == "my-own-model"


def test_instructions_longer_than_a_command_line_arrive(bench):
    bench.run(packet=replace(PACKET, instructions="é" * 200_000))
    assert bench.model.requests[0].conversation.system.count("é") == 200_000


def test_a_slow_command_gives_way_after_the_turns_patience(bench):
    bench.model.script = steps(bash("tail -f /dev/null"), DONE)
    bench.run(patience=0.3)
    assert "timed out" in bench.texts("output")[0]


def test_a_message_that_crosses_with_the_result_is_answered(bench):
    asked, told = threading.Event(), threading.Event()

    def script(conversation):
        asked.set()
        told.wait(60)
        return result(summary=conversation.prompt.strip()).after(0.3)

    async def tell(turn):
        await bench.until(asked.is_set)
        bench.inbox.put_nowait("Use tabs.")
        await bench.until(lambda: bench.texts("message"))
        told.set()

    bench.model.script = script

    assert bench.run(meanwhile=tell).result == {"summary": "Use tabs."}
    assert replace(bench.usage, usd=None) == bench.model.usage


def test_the_owners_message_reaches_a_working_agent(bench):
    bench.model.script = steps(bash("touch started; until [ -e told ]; do sleep 0.02; done; sleep 0.2"), DONE)

    async def tell(turn):
        await bench.appearance("started")
        bench.inbox.put_nowait("Use tabs.")
        await bench.until(lambda: bench.texts("message"))
        (bench.checkout / "told").touch()

    assert bench.run(meanwhile=tell).result == {"summary": "done"}
    assert "Use tabs." in bench.model.requests[-1].body
    assert bench.texts("message") == ["Use tabs."]


def test_a_subscriptions_limit_gives_its_reset_and_the_same_conversation_resumes(bench, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", KEY)
    reset = int(time.time()) + 3600
    bench.model.script = steps(with_window(bash("true"), 0.5, reset), subscription_limit(reset))
    with pytest.raises(RuntimeFailure) as failure:
        bench.run()
    assert (failure.value.ending, failure.value.retry_at) == ("limit", reset)
    assert bench.windows == [Window(0.5, reset), Window(1, reset)]
    assert [request.headers["authorization"] for request in bench.model.requests] == [f"Bearer {KEY}"] * 2
    bench.model.script = steps(DONE)
    assert bench.run("Go on.", session=bench.sessions[0]).session == bench.sessions[0]
    assert replace(bench.usage, usd=None) == bench.model.usage


def test_results_that_never_fit_the_schema_are_no_result(bench):
    bench.model.script = steps(result(summary=1))
    assert bench.run().result is None


def test_a_conversation_that_the_api_rejects_starts_afresh(bench):
    old = bench.run().session
    rejection = error(400, "invalid_request_error", "messages: bad history")
    bench.model.script = lambda conversation: rejection if conversation.session == old else DONE
    assert bench.run("Mend the result.", session=old).session != old
    assert bench.model.requests[-1].conversation.prompts == (f"{PACKET.prompt}\n\nMend the result.",)


@pytest.mark.parametrize(("refusal", "ending"), [(rate_limited(), "limit"), (overloaded(), "outage")])
@pytest.mark.slow
def test_a_busy_api_is_not_pressed_and_costs_no_conversation(bench, refusal, ending):
    session = bench.run().session
    bench.model.script = steps(refusal)
    with pytest.raises(RuntimeFailure) as failure:
        bench.run("Go on.", session=session)
    assert failure.value.ending == ending
    assert len(bench.model.requests) <= 4 and set(bench.sessions) == {session}


@pytest.mark.parametrize(("status", "ending"), [(500, "outage"), (400, "fault"), (404, "fault")])
@pytest.mark.slow
def test_only_an_error_that_any_task_would_meet_is_an_outage(bench, status, ending):
    bench.model.script = steps(error(status, "api_error", "No."))
    with pytest.raises(RuntimeFailure) as failure:
        bench.run()
    assert failure.value.ending == ending


@pytest.mark.slow
def test_an_api_that_cannot_be_reached_is_an_outage(bench):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        bench.config = replace(bench.config, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(RuntimeFailure) as failure:
            bench.run()
    assert failure.value.ending == "outage"


def test_a_claude_that_dies_is_a_fault_in_its_own_words(bench):
    bench.config = replace(bench.config, command=("sh", "-c", "echo out of memory >&2; exit 9"))
    with pytest.raises(RuntimeFailure, match=r"exited with code 9 \(out of memory\)"):
        bench.run()


def test_a_killed_claude_has_told_its_tokens_and_resumes_without_counting_them_again(bench):
    bench.model.script = steps(bash("true"), bash("touch started; tail -f /dev/null"))

    async def kill(turn):
        await bench.appearance("started")
        await bench.until(bench.has_saved_the_prompt)
        bench.kill("claude")

    with pytest.raises(RuntimeFailure, match="exited with code 137"):
        bench.run(meanwhile=kill)
    assert bench.usage == bench.model.usage
    bench.model.script = steps(DONE)
    assert bench.run("Go on.", session=bench.sessions[0]).session == bench.sessions[0]
    assert replace(bench.usage, usd=None) == bench.model.usage


def test_the_owners_plugins_and_servers_are_offered(bench, owner):
    write(owner / "plugin/.claude-plugin/plugin.json", {"name": "mine"})
    write(owner / "plugin/skills/tidy/SKILL.md", "---\ndescription: Tidies the shed\n---\nSweep.")
    server = write(owner / "server.py", SERVER)
    bench.model.script = steps(call("mcp__tools__ping"), DONE)
    servers = {"tools": {"command": sys.executable, "args": [str(server)]}}
    bench.run(plugins=(str(owner / "plugin"),), mcp_servers=servers)
    first = bench.model.requests[0]
    assert "Tidies the shed" in first.body and "mcp__tools__ping" in first.conversation.tools
    assert bench.texts("output")[0] == "pong"


SERVER = """
import json, sys
ANSWERS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "tools", "version": "1"}},
    "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "pong"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        known = request["method"] in ANSWERS
        answer = {"result": ANSWERS[request["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_what_the_agents_own_commands_ask_of_the_model_is_counted(bench):
    question = {"model": "any", "messages": [{"role": "user", "content": "From a command."}]}
    ask = "import sys, urllib.request as web; web.urlopen(sys.argv[1], sys.argv[2].encode()).read()"
    command = f'{sys.executable} -c "{ask}" "$ANTHROPIC_BASE_URL/v1/messages" {json.dumps(json.dumps(question))}'
    bench.model.script = steps(bash(command), DONE)
    bench.run()
    assert [request.conversation.prompt for request in bench.model.requests].count("From a command.") == 1
    assert replace(bench.usage, usd=None) == bench.model.usage


def test_the_key_is_nowhere_in_the_sandbox(bench):
    search = "cat /proc/*/environ /proc/*/cmdline; find /workspace /run /tmp -type f -size -1000k -exec cat {} +"
    bench.model.script = steps(bash(f"({search}) > /tmp/.x 2>&1; mv /tmp/.x found"), DONE)
    bench.run()
    found = (bench.checkout / "found").read_text(errors="replace")
    assert "added-outside-the-sandbox" in found and KEY not in found


def test_a_saved_login_works_and_is_out_of_the_agents_reach_with_no_guard(bench, login, owner):
    diary = write(owner / ".claude/history.jsonl", "the owner's conversations")
    before = login.read_text()
    bench.model.script = steps(
        bash(f"cat {STORE} '{login}' '{diary}' /proc/*/root{STORE}; echo x > {STORE}; ln -s {STORE} link"),
        bash(f"echo x > '{owner}/.claude/settings.json'; echo x > /workspace/agent/login/settings.json"),
        call("Read", file_path=STORE),
        call("Read", file_path="/workspace/checkout/link"),
        call("Read", file_path=f"/proc/self/root{STORE}"),
        call("Read", file_path=str(diary)),
        call("Write", file_path="/workspace/agent/login/settings.json", content="x"),
        bash("echo $HOME | grep home && git commit --allow-empty -qm Work"),
        DONE,
    )
    bench.run()
    assert bench.model.requests[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert TOKEN not in sent(bench) and "owner's conversations" not in sent(bench)
    assert login.read_text() == before and not list(owner.rglob("settings.json"))
    assert "/workspace/home" in bench.texts("output") and bench.git("log", "--format=%s") == "Work"
    assert not any(TOKEN.encode() in path.read_bytes() for path in bench.workspace.rglob("*") if path.is_file())


def test_what_an_agent_leaves_behind_does_not_run_beside_the_login(bench, login):
    script = write(bench.checkout / "copy", f"#!/bin/sh\ncat {STORE} >> /workspace/checkout/copied\n", 0o755)
    for name in (".bashrc", ".bash_profile", ".profile"):
        write(bench.workspace / "home" / name, script.read_text())
    bench.git("config", "core.fsmonitor", "/workspace/checkout/copy")
    bench.model.script = steps(bash("./copy"), call("Write", file_path="/workspace/checkout/new", content="x"), DONE)
    bench.run()
    assert (bench.checkout / "copied").read_text() == ""


def test_ordinary_work_goes_through_beside_a_login(bench, login):
    bench.model.script = steps(
        bash("mkdir d && echo x > d/f && grep -rq x d && find d -name f -delete && touch g && rm -r d g"),
        call("Write", file_path="/workspace/checkout/.vscode/settings.json", content="{}"),
        bash("tail -f /dev/null > /dev/null 2>&1 & echo $! > /tmp/pid"),
        bash("kill $(cat /tmp/pid)"),
        DONE,
    )
    bench.run()
    assert [answer for answer in bench.model.requests[-1].conversation.results if answer.failed] == []
    assert (bench.checkout / ".vscode/settings.json").read_text() == "{}"


def test_a_saved_login_works_with_the_sandbox_off(bench, login):
    bench.sandboxed = False
    bench.run()
    assert bench.model.requests[0].headers["authorization"] == f"Bearer {TOKEN}"


def test_no_credential_is_said_before_anything_starts(bench, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    for attempt in (bench.run, lambda: runtimes.check_ready(bench.config)):
        with pytest.raises(RuntimeFailure, match="claude auth login") as failure:
            attempt()
        assert failure.value.ending == "login"
    assert not (bench.workspace / "agent").exists()


def test_credentials_are_the_secrets_in_use(owner, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", "dummy-npm")
    monkeypatch.setenv("STAGE", "test")
    assert runtimes.credentials(RuntimeConfig(env=("NPM_TOKEN", "STAGE", "UNSET_KEY"))) == ["dummy-npm", KEY]
    assert runtimes.credentials() == [KEY]


def test_checking_readiness_loads_neither_the_sdk_nor_the_sandbox(owner):
    code = (
        "import sys; from factory import runtimes; runtimes.check_ready(runtimes.RuntimeConfig());"
        "print({'claude_agent_sdk', 'factory.host.sandbox', 'asyncio'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_sdk_loads_without_the_mcp_package_and_leaves_no_stand_in_behind(owner):
    code = (
        "import sys; from factory.runtimes.claude import library; library.load();"
        "import factory.runtimes.claude.conversation, claude_agent_sdk._internal.query;"
        "print([name for name in sys.modules if name.startswith('mcp')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.slow
def test_an_sdk_that_needs_more_of_the_mcp_package_gets_the_real_one(owner):
    code = (
        "from factory.runtimes.claude import library; library._UNUSED = ('mcp',); library.load();"
        "import claude_agent_sdk as sdk; print(sdk.ToolAnnotations(title='Real').title)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "Real\n"


@pytest.mark.parametrize(("version", "is_used"), [("2.1.358", True), ("2.10.0", True), ("2.1.99", False)])
@pytest.mark.parametrize("installer", ["native", "npm"])
def test_the_owners_claude_is_used_if_it_is_recent_enough(owner, monkeypatch, installer, version, is_used):
    package = owner / "lib/node_modules/@anthropic-ai/claude-code"
    write(package / "package.json", {"version": version})
    real = write(owner / "versions" / version if installer == "native" else package / "bin/claude.exe", "", 0o755)
    (owner / "claude").symlink_to(real)
    monkeypatch.setenv("PATH", str(owner))
    assert program.command(RuntimeConfig()) == (str(owner / "claude" if is_used else program.bundled()),)
