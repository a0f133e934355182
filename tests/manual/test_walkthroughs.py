"""docs/walkthroughs.md, typed into one shell. Run this file as a script to put today's output in the page."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/walkthroughs.md"
SET_UP = re.compile(r"(?ms)^```sh\n(.*?)^```$")
STEP = re.compile(r"(?m)^\$ (.*)\n((?:(?!\$ |```).*\n)*)")
IGNORE_LOAD = "factory config set limits.max_load 1000\n"  # On a busy machine, QA would wait for the reviewer.
MASKS = {
    r"/\S*/(?=factory|shop)": "PATH/",
    r"\b[0-9a-f]{7,40}\b": "HASH",
    r"(\d{4}-\d\d-\d\d )?\d\d:\d\d(:\d\d)?": "TIME",
    r"\b(\d+ ?m(in)? ?)?[\d.]+ ?m?s\b": "DURATION",
    r"\bR-\d+": "RUN",
    r"\d+ events": "EVENTS",
    r" +": " ",
}


def replay(page, folder):
    """What each step prints. The shell stops at the first command that fails."""
    steps = "".join(f"printf '\\0'\n{command}\n" for command, _ in STEP.findall(page))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {"PATH": path, "HOME": str(folder), "TMPDIR": str(folder), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
    script = f"exec 2>&1\nset -e\n{SET_UP.search(page)[1]}{IGNORE_LOAD}{steps}".replace("; echo $?", " || echo $?")
    done = subprocess.run(["bash", "-c", script], env=env, input="", capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout
    return done.stdout.split("\0")[1:]


def essence(command, output):
    """Runs go in parallel, so the lines of `factory run` may come in any order."""
    for pattern, mask in MASKS.items():
        output = re.sub(pattern, mask, output)
    lines = output.splitlines()
    return sorted(lines) if command.startswith("factory run") else lines


def test_the_walkthroughs_print_what_the_page_shows(tmp_path):
    page = PAGE.read_text()
    for (command, shown), printed in zip(STEP.findall(page), replay(page, tmp_path), strict=True):
        assert essence(command, printed) == essence(command, shown), command


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        outputs = iter(replay(PAGE.read_text(), scratch))
    PAGE.write_text(STEP.sub(lambda step: f"$ {step[1]}\n{next(outputs)}", PAGE.read_text()))
