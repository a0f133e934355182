"""Where a project is on GitHub, and the token that opens it. Cheap to import, since the tick needs it."""

import base64
import os
import re
import shutil
import subprocess
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from factory.domain.config import FORGE_TOKENS, ProjectConfig
from factory.domain.errors import BadInput
from factory.git.clone import Clone
from factory.git.process import Git


class Access:
    def __init__(self, project: ProjectConfig) -> None:
        self.url = project.repo
        self.api = (project.github_api or "https://api.github.com").rstrip("/")
        self.host = urlsplit(self.api).netloc.lower().removeprefix("api.")
        if not (path := re.search(r"[:/]([\w.-]+)/([\w.-]+?)(?:\.git)?/?$", project.repo)):
            raise BadInput("The project's `repo` does not end in OWNER/NAME. Set it to the repository's clone URL.")
        self.owner, self.name = path.groups()
        self.slug = f"{self.owner}/{self.name}"

    @property
    def variables(self) -> tuple[str, ...]:
        """As with `gh`, a token for github.com is never sent to an Enterprise Server."""
        hosted_by_github = self.host == "github.com" or self.host.endswith(".ghe.com")
        return FORGE_TOKENS[:2] if hosted_by_github else FORGE_TOKENS[2:]

    @property
    def how_to_sign_in(self) -> str:
        return f"Set {self.variables[0]}, or run `gh auth login`; under systemd, then run `factory up` again."

    @cached_property
    def token(self) -> str | None:
        token = next(filter(None, (os.environ.get(name, "").strip() for name in self.variables)), None) or self._gh()
        if token and not re.fullmatch(r"[!-~]+", token):
            raise BadInput(f"The GitHub token holds characters that no token has. {self.how_to_sign_in}")
        return token

    def _gh(self) -> str | None:
        if not (gh := shutil.which("gh")):
            return None
        asking = [gh, "auth", "token", "--hostname", self.host]
        try:
            done = subprocess.run(asking, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20)
        except subprocess.TimeoutExpired:
            raise BadInput(
                f"`gh auth token` does not answer; unlock its keyring, or set {self.variables[0]}."
            ) from None
        return (done.returncode == 0 and done.stdout.strip()) or None

    def git_login(self) -> dict[str, str]:
        """Git's environment for HTTPS, so that the token is on no command line and in no file. SSH needs none."""
        if not (self.url.lower().startswith("https://") and (urlsplit(self.url).netloc.lower() == self.host)):
            return {}
        if not self.token:
            return {}
        login = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        return {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.https://{self.host}/.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
        }


class SignedInClone(Clone):
    def __init__(self, path: Path, access: Access) -> None:
        super().__init__(path)
        self._access = access

    def as_owner(self) -> Git:
        return super().as_owner().with_env(**self._access.git_login())

    def fetch_pull(self, number: int) -> str:
        with self.locked("fetch"):
            return self._fetch(self._access.url, f"refs/pull/{number}/head")
