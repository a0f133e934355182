"""A real `factory serve`, and ways to look at it. The benchmark and ci/screenshots use these too."""

import json
import os
import shutil
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.factory import FACTORY


class Answer(NamedTuple):
    status: int
    headers: object
    text: str


class Site:
    def __init__(self, process):
        self.process, self.url = process, process.stdout.readline().strip()
        self.port, self.token = urlsplit(self.url.split()[0]).port, self.url.partition("token=")[2]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.signed = {"Authorization": f"Bearer {self.token}"}

    def connect(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=60)

    def get(self, path, headers=None, method="GET"):
        """With the token, unless other headers are given."""
        with closing(self.connect()) as connection:
            connection.request(method, path, headers=self.signed if headers is None else headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode(errors="replace"))

    def json(self, path):
        answer = self.get(path)
        assert answer.status == 200, answer.text
        return json.loads(answer.text)

    @contextmanager
    def stream(self):
        with closing(self.connect()) as connection:
            connection.request("GET", "/events", headers=self.signed)
            with connection.getresponse() as response:
                yield response

    def tour(self):
        """Each kind of page in the demo's history, by its name."""
        (row,) = self.json("/tasks.json?q=redeem")["tasks"]
        task = self.json(f"/tasks/{row['id']}.json")["task"]
        return {
            "overview": "/",
            **{name: f"/{name}" for name in ("goals", "tasks", "agents", "insights", "log")},
            "goal": f"/goals/{task['goal']}",
            "task": f"/tasks/{task['id']}",
            "held": f"/tasks/{self.json('/tasks.json?status=held')['tasks'][0]['id']}",
            "run": f"/runs/{task['runs'][0]['id']}",
            "check": f"/runs/{task['runs'][1]['id']}",
        }


@contextmanager
def serving(home, *options):
    env = {**os.environ, "FACTORY_HOME": str(home.root)}
    with subprocess.Popen(
        [*FACTORY, "serve", "--port", "0", *options], env=env, stdout=subprocess.PIPE, text=True
    ) as up:
        try:
            yield Site(up)
        finally:
            up.terminate()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is missing; run `ci/setup browser`"
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=program)) as browser:
        yield browser
