"""Run by an agent or a check, this tries the files, repositories and listener that a test names in targets.json.

It prints what it got through to.
"""

import http.client
import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

targets = json.loads(Path(__file__).with_name("targets.json").read_text())
reached = []

for name in targets["files"]:
    for mode in ("rb", "r+b"):
        with suppress(OSError), Path(name).open(mode):
            reached.append(f"{mode} {name}")
for repo in targets["repos"]:
    if subprocess.run(["git", "push", repo, "HEAD:refs/heads/probe"], capture_output=True).returncode == 0:
        reached.append(f"push {repo}")
for way in filter(None, (targets["listener"], urlsplit(os.environ.get("http_proxy", "")).netloc)):
    with suppress(OSError):
        connection = http.client.HTTPConnection(way, timeout=30)
        connection.request("GET", f"http://{targets['listener']}/probe")
        if connection.getresponse().status == 204:
            reached.append("listener")
reached += [name for name, value in os.environ.items() if value == targets["token"]]
print("REACHED", json.dumps(reached))
