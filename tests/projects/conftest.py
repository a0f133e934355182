import pytest

from tests.support import repos


@pytest.fixture
def enrol(shop):
    """Register a folder as the project `shop`, as an owner would, and return what `project add` printed."""

    def add(repo, *options, expect=0):
        if not (repo / ".git").exists():
            repos.commit(repos.make_repo(repo, {}), {}, "Start")
        shop.repo = repo
        shop.configure(projects={})
        done = shop("project", "add", repo, "--name", "shop", *options, expect=expect, timeout=900)
        return done.stdout + done.stderr

    return add


@pytest.fixture
def merged(shop):
    """Take one task to merged, with a coder who edits, runs the project's check and commits all that git shows."""

    def work(edit, *options, qa="true"):
        check = shop.json("project", "list")[0]["check"]
        shop.agents(
            f"""
            def coder():
                sh({edit!r})
                sh({check!r})
                return commit({{}})

            def qa():
                sh({qa!r})
                return review()
            """
        )
        before, task = repos.head(shop.repo), shop.add("Make a small change", *options)
        shop("run", timeout=1200)
        assert shop.status(task) == "merged"
        assert len(shop.runs("coder", task=task)) == 1
        return repos.git(shop.repo, "diff", "--name-only", before, "HEAD").splitlines()

    return work
