"""Stands in for Cursor Agent, which cannot be pointed at a scripted model: `cursor_agent.py MODEL_URL OPTIONS...`.

Its options, events and hooks follow Cursor's documentation, failing open included. The result's `usage`, the shell's
events, the wording of errors and resuming a lost chat are not documented, and follow its users' reports.
"""

import argparse
import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
import uuid
from pathlib import Path

EVENTS = {"preToolUse", "postToolUse", "beforeShellExecution", "beforeReadFile", "afterFileEdit", "stop"}
ERRORS = {401: "Authentication required. Run 'agent login' or set CURSOR_API_KEY.", 429: "You've hit your usage limit"}
COUNTS = {
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cacheReadTokens": "cache_read_input_tokens",
    "cacheWriteTokens": "cache_creation_input_tokens",
}

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("url")
for flag in ("--print", "--force", "--trust"):
    parser.add_argument(flag, action="store_true", required=True)
parser.add_argument("--output-format", choices=["stream-json"], required=True)
parser.add_argument("--sandbox", choices=["enabled", "disabled"])
parser.add_argument("--workspace", default=".")
parser.add_argument("--model", default="auto")
parser.add_argument("--resume")
options = parser.parse_args()
session = options.resume or str(uuid.uuid4())
chat = Path.home() / ".cursor/chats" / session


def emit(kind, **fields):
    print(json.dumps({"type": kind, **fields, "session_id": session}), flush=True)


def ask_model(messages):
    body = json.dumps({"model": options.model, "messages": messages, "tools": [{"name": "Bash"}]}).encode()
    request = urllib.request.Request(f"{options.url}/v1/messages", body, {"x-api-key": os.environ["CURSOR_API_KEY"]})
    try:
        return json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as error:
        sys.exit(ERRORS.get(error.code, "[unavailable]" if error.code >= 500 else error.read().decode()))


def objection(tool, arguments, call):
    file = Path.home() / ".cursor/hooks.json"
    settings = json.loads(file.read_text()) if file.exists() else {}
    if settings.get("version") != 1 or not set(settings["hooks"]) <= EVENTS:
        return None
    question = {"hook_event_name": "preToolUse", "conversation_id": session, "workspace_roots": [options.workspace]}
    question |= {"tool_name": tool, "tool_input": arguments, "tool_use_id": call, "cwd": options.workspace}
    for hook in settings["hooks"].get("preToolUse", ()):
        done = subprocess.run(hook["command"], shell=True, input=json.dumps(question), capture_output=True, text=True)
        if done.returncode == 0 and done.stdout.startswith("{"):
            if (answer := json.loads(done.stdout)).get("permission") == "deny":
                return answer.get("agent_message", "Blocked by a hook.")
        elif done.returncode == 2 or hook.get("failClosed"):
            return "Blocked by a hook."
    return None


def shell(command):
    done = subprocess.run(["bash", "-c", command], cwd=options.workspace, capture_output=True, text=True)
    outcome = {"exitCode": done.returncode, "stdout": done.stdout, "stderr": done.stderr}
    return {"failure" if done.returncode else "success": outcome}


def write(file_path, content):
    Path(options.workspace, file_path).write_text(content)
    return {"success": {"path": file_path, "fileSize": len(content)}}


def use(block):
    tool, act = {"Bash": ("Shell", shell), "Write": ("Write", write)}[block["name"]]
    name, arguments = f"{tool.lower()}ToolCall", block["input"]
    emit("tool_call", subtype="started", call_id=block["id"], tool_call={name: {"args": arguments}})
    reason = objection(tool, arguments, block["id"])
    result = {"rejected": {"reason": reason}} if reason else act(**arguments)
    emit("tool_call", subtype="completed", call_id=block["id"], tool_call={name: {"args": arguments, "result": result}})
    return {"type": "tool_result", "content": json.dumps(result)}


def main():
    messages = json.loads(chat.read_text()) if chat.exists() else []
    emit("system", subtype="init", cwd=options.workspace, model=options.model, apiKeySource="env")
    content, said, usage = sys.stdin.read(), "", dict.fromkeys(COUNTS, 0)
    chat.parent.mkdir(parents=True, exist_ok=True)
    while content:
        messages.append({"role": "user", "content": content})
        chat.write_text(json.dumps(messages))
        answer = ask_model(messages)
        messages.append({"role": "assistant", "content": answer["content"]})
        usage = {name: count + answer["usage"][COUNTS[name]] for name, count in usage.items()}
        if texts := [block for block in answer["content"] if block["type"] == "text"]:
            said += "".join(block["text"] for block in texts)
            emit("assistant", message={"role": "assistant", "content": texts})
        content = [use(block) for block in answer["content"] if block["type"] == "tool_use"]
    chat.write_text(json.dumps(messages))
    emit("result", subtype="success", is_error=False, result=said, usage=usage)


main()
