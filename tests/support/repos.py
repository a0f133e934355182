"""Real repositories for tests, independent of the machine's git configuration."""

import os
import subprocess
from pathlib import Path


def git(repo, *args, check=True, input=None):
    """Run git as the owner would, and return what it printed."""
    env = {
        "PATH": os.environ["PATH"],
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_EDITOR": "true",
        **{f"GIT_{who}_NAME": "Owner" for who in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{who}_EMAIL": "owner@example.com" for who in ("AUTHOR", "COMMITTER")},
    }
    done = subprocess.run(["git", "-C", repo, *args], env=env, input=input, capture_output=True, text=True)
    assert not (check and done.returncode), f"git {args}: {done.stderr}"
    return done.stdout.strip()


def write(folder, files):
    """Write `{path: text}`. None deletes the file."""
    for name, text in files.items():
        path = Path(folder, name)
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


def commit(repo, files, message="Change files"):
    """Write the files, commit everything, and return the commit."""
    write(repo, files)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message)
    return head(repo)


def head(repo, revision="HEAD"):
    return git(repo, "rev-parse", revision)


def make_repo(path, files=None, branch="main"):
    """A repository with one commit of `files` (by default a README), or with no commit if `files` is `{}`."""
    path = Path(path)
    path.mkdir(parents=True, exist_ok=True)
    git(path, "init", "-q", "-b", branch)
    if files != {}:
        commit(path, files or {"README.md": "# Shop\n"}, "Start")
    return path
