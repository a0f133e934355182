from dataclasses import replace

import pytest

from factory.domain.errors import BadInput
from factory.guard.policy import Scope, ToolCall, decide
from factory.guard.roles import load_role, role_names


@pytest.fixture(scope="module")
def allows(scope_of, host):
    links = {"login": "/workspace/agent", "up": "..", "etc": "/etc", "loop": "loop", "me": "/proc/self", "t": "/tmp"}
    for name, target in links.items():
        (host / "checkout" / name).symlink_to(target)
    return lambda tool, role="coder", **given: decide(scope_of(role), ToolCall(tool, given)).allowed


def test_each_role_has_the_access_that_its_job_needs():
    assert {name: load_role(name).access for name in role_names()} == {
        **dict.fromkeys(["boss", "director", "lead", "reviewer", "judge"], "read"),
        **dict.fromkeys(["qa", "pm"], "scratch"),
        "coder": "commit",
    }


def test_an_unknown_role_is_bad_input():
    with pytest.raises(BadInput, match="Use one of: boss"):
        load_role("../roles/coder")


@pytest.mark.parametrize("path", ["a.py", "/usr/lib/os-release", "~/packet/diff", "etc/hosts", "up/checkout/a.py"])
def test_the_checkout_the_packet_and_system_files_can_be_read(allows, path):
    assert allows("Read", "reviewer", file_path=path)


@pytest.mark.parametrize(
    "path",
    [
        "/workspace/agent/.credentials.json",
        "//workspace/agent/x",
        " /workspace/agent/x",
        "../agent/x",
        "~/../agent/x",
        "login/x",
        "up/agent/x",
        "login/../agent/x",
        "t/../../agent/x",
        "/proc/self/environ",
        "/proc/1/root/workspace/agent/x",
        "/proc/self/cwd/../agent/x",
        "/dev/fd/../environ",
        "me/environ",
        "loop",
    ],
)
def test_no_path_leads_a_file_tool_to_the_login_or_an_environment(allows, path):
    assert not allows("Read", file_path=path)
    assert not allows("Grep", pattern="token", path=path)


@pytest.mark.parametrize("folder", ["/", "/workspace", "..", "up"])
def test_a_search_cannot_start_above_the_login(allows, folder):
    assert not allows("Grep", pattern="token", path=folder)
    assert not allows("Glob", pattern="**/*", path=folder)
    assert not allows("Glob", pattern=f"{folder}/**/*.json")


@pytest.mark.parametrize("pattern", ["/work*/agent/*", "*/../../agent/*", "{/workspace/agent,src}/*", "login/*"])
def test_a_pattern_cannot_reach_the_login(allows, pattern):
    assert not allows("Glob", pattern=pattern)
    assert not allows("Grep", pattern="token", glob=pattern)


def test_ordinary_searches_are_allowed(allows):
    assert allows("Glob", pattern="src/**/*.{ts,tsx}")
    assert allows("Glob", pattern="/usr/include/*.h")
    assert allows("Grep", pattern="/proc/self/environ", glob="*.py")


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("src/new.py", True),
        ("/tmp/notes", True),
        ("t/notes", True),
        ("../checkout-2/a", False),
        ("etc/hosts", False),
        ("login/settings.json", False),
        (".git/hooks/pre-commit", False),
        ("~/.gitconfig", False),
    ],
)
def test_a_coder_writes_only_in_its_checkout_and_temp_folder(allows, path, allowed):
    assert allows("Write", file_path=path) == allowed
    assert allows("Edit", file_path=path) == allowed
    assert allows("NotebookEdit", notebook_path=path) == allowed
    assert allows("Bash", command=f"echo x > {path}") == allowed
    assert allows("apply_patch", command=f"*** Begin Patch\n*** Update File: a\n*** Move to: {path}\n") == allowed


def test_a_symlink_may_be_removed_but_not_what_it_leads_to(allows):
    assert allows("Bash", command="rm etc")
    assert not allows("Bash", command="rm -r etc/")


def test_a_reader_has_no_tool_that_writes(allows):
    assert not allows("Write", "reviewer", file_path="/tmp/a")
    assert not allows("apply_patch", "judge", command="*** Add File: a")


def test_unknown_tools_and_malformed_calls_are_denied(allows):
    assert allows("StructuredOutput", "judge")
    assert not any(allows(tool) for tool in ("Agent", "WebFetch", "Skill", "mcp__db__query", "", "Bash", "apply_patch"))
    assert not allows("Bash", command=["ls"])
    assert not allows("Bash", command="ls\0")
    assert not allows("Bash", command="echo \ud800")


def test_servers_and_plugins_are_granted_by_name(scope_of):
    scope = scope_of("qa", mcp_servers=frozenset({"db"}), plugins=True)
    tools = ["mcp__db__query", "Skill", "mcp__db2__query", "mcp__db"]
    assert [decide(scope, ToolCall(tool, {})).allowed for tool in tools] == [True, True, False, False]


def test_relative_paths_start_at_the_calls_working_folder(scope_of):
    assert not decide(scope_of("coder"), ToolCall("Bash", {"command": "touch x"}, cwd="/etc")).allowed


def test_a_fault_in_the_guard_denies(scope_of):
    decision = decide(replace(scope_of("coder"), mounts=None), ToolCall("Read", {"file_path": "a"}))
    assert not decision.allowed
    assert "could not judge" in decision.reason


def test_without_a_sandbox_host_paths_may_hold_spaces_quotes_and_accents(host):
    scope = Scope(load_role("coder"), host / "checkout", host / "home", host / "tmp", {})
    assert decide(scope, ToolCall("Bash", {"command": f'touch "{host}/checkout/naïve file" "$TMPDIR/é"'})).allowed
    assert not decide(scope, ToolCall("Bash", {"command": f'touch "{host}/other"'})).allowed
