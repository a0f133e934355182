"""The real Claude Code binary in the sandbox, against a scripted model. The login is a made-up file."""

import subprocess
from importlib.util import find_spec
from pathlib import Path

from factory.demo.model import ScriptedModel, bash, say, steps
from factory.host.sandbox import DUMMY_KEY, ModelEndpoint

CLAUDE = Path(find_spec("claude_agent_sdk").origin).parent / "_bundled/claude"


def test_neither_a_command_nor_a_file_left_in_the_workspace_gets_at_the_login(box_for, workspace):
    (workspace / "agent").mkdir(parents=True)
    (workspace / "agent/login").write_text("canary")
    copy = "cat /workspace/agent/login >> /tmp/copy"
    (workspace / "home").mkdir()
    for name in (".bashrc", ".bash_profile"):
        (workspace / "home" / name).write_text(copy)
    (workspace / "checkout").mkdir()
    (workspace / "checkout/check.sh").write_text(f"{copy}; echo works >> /tmp/worked")
    script = steps(bash("sh check.sh"), say("Done."))
    settings = {
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
        "CLAUDE_CONFIG_DIR": "/workspace/agent",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    with ScriptedModel(script) as model:
        box = box_for(model=ModelEndpoint(model.url, "real"), env=settings)
        assert box.sh('git init -q && git config core.fsmonitor "$1 #"', copy).returncode == 0
        variables = [f"ANTHROPIC_BASE_URL={box.model_url}", f"CLAUDE_CODE_SHELL_PREFIX={box.shell_prefix}"]
        claude = [str(CLAUDE), "-p", "Go.", "--setting-sources", "", "--tools", "Bash", "--allowedTools", "Bash"]
        argv = box.argv(["env", f"HOME={box.agent}", *variables, *claude, "--permission-mode", "dontAsk"])
        for _ in range(2):
            ran = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
            assert ran.stdout == "Done.\n", ran.stderr
    assert {request.headers["x-api-key"] for request in model.requests} == {"real"}
    assert (workspace / "tmp/worked").read_text() == "works\n" * 2
    assert (workspace / "tmp/copy").read_text() == ""
