"""The factory's ordinary work, on workers."""

import hashlib
import random
from pathlib import Path

import pytest

from factory.demo.model import bash
from tests.nomad.looking import each_merged_once, saved, transcript, waiting
from tests.support import claude, repos

pytestmark = pytest.mark.nomad


def test_twelve_tasks_merge_on_two_workers_that_cannot_see_the_coordinator(lab):
    lab.add_workers("north", "south")
    shop = lab.shop()
    for worker in lab.workers.values():
        root = Path(f"/proc/{worker.pid}/root")
        assert (root / worker.folder.relative_to("/")).exists() and not (root / lab.private.relative_to("/")).exists()
    shop.agents("def coder(): wait_for('go'); return commit({task['id']: 'x'})")
    ids = [shop.add() for _ in range(12)]
    driver = shop.start()
    assert sorted(run["worker"] for run in waiting(shop, 8)) == ["north"] * 4 + ["south"] * 4
    shop.signal("go")
    assert driver.wait(500) == 0, (shop.folder / "run.log").read_text()
    each_merged_once(shop, ids)
    assert {run["worker"] for run in shop.runs()} == {"north", "south"}
    assert "exit 0" in (shop.home.run(shop.runs("check")[-1]["id"]) / "output.log").read_text()
    assert (lab.jobs(), shop.home.workspaces) == ([], [])


def test_a_worker_gets_what_the_repository_needs_once_and_keeps_no_finished_work(lab, tmp_path):
    lab.add_workers("north")
    shop = lab.shop()
    origin = repos.make_repo(tmp_path / "coordinator/origin")
    large = random.Random(0).randbytes(1 << 20).hex()
    oid = hashlib.sha256(b"art\n").hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize 4\n"
    library = repos.make_repo(tmp_path / "coordinator/library", {"lib.py": "one\n"})
    repos.git(origin, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendor")
    repos.commit(
        origin, {"large": large, ".gitignore": ".env\n", ".gitattributes": "*.bin filter=lfs\n", "a.bin": pointer}
    )
    repo = tmp_path / "coordinator/shallow"
    repos.git(origin, "-c", "protocol.file.allow=always", "clone", "--recursive", "--depth=1", origin.as_uri(), repo)
    repos.write(repo, {".env": "PORT=1\n", f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": "art\n"})
    shop.repo = repo
    shop.project(
        repo=str(repo), copy=[".env"], check="grep PORT .env && grep art a.bin && grep one vendor/lib.py && git log"
    )
    ids = [shop.add(), shop.add("Another", "--after", "t1")]
    shop.run()
    each_merged_once(shop, ids)
    worker = lab.workers["north"]
    packs = sorted(path.stat().st_size for path in worker.home.glob("coordinators/*/shop/clones/*/objects/pack/*.pack"))
    assert packs[-1] > 1 << 20 and sum(packs[:-1]) < 20_000
    assert worker.workspaces() == ["T-0002"]  # It goes with the next job.
    assert not [path for path in worker.folder.rglob(".env") if "T-0002" not in path.parts]

    # As if the coordinator had been restored from a backup that does not know the worker's T-0003.
    [workspace] = worker.home.glob("coordinators/*/shop/work/T-0002")
    (workspace.rename(workspace.with_name("T-0003")) / "checkout/forgotten.txt").touch()
    ids.append(shop.add())
    shop.run()
    each_merged_once(shop, ids)
    assert "forgotten.txt" in saved(shop, "T-0003") and not (repo / "forgotten.txt").exists()


def test_a_project_is_tried_and_a_request_is_met_on_a_worker(lab):
    lab.add_workers("north")
    shop = lab.shop()
    shop("project", "try")
    shop.run("Add a file")
    each_merged_once(shop, ["T-0001"])
    assert {run["role"] for run in shop.runs()} >= {"boss", "director", "lead", "pm"}
    assert {run["worker"] for run in shop.runs()} == {"north"}


def test_claude_code_is_watched_told_guarded_stopped_and_resumed_on_its_worker(lab):
    lab.add_workers("north", "south", env={"ANTHROPIC_API_KEY": "a-dummy-key"})
    shop = lab.shop()

    def coder(cue):
        if len(cue.conversation.prompts) > 1 and "Carry on" in "".join(cue.conversation.prompts):
            return claude.commit({"b.txt": "b"})
        return [bash("git push"), bash("touch draft.txt"), bash(f"echo step {cue.conversation.step}; sleep 0.5")]

    with claude.on_claude(shop, coder=coder) as model:
        del shop.env["ANTHROPIC_API_KEY"]
        shop.config["runtimes"]["claude"]["base_url"] = lab.expose(model.url)
        shop.config["roles"] = {role: {"runtime": "scripted"} for role in ("reviewer", "qa", "judge")}
        shop.configure(budget=dict.fromkeys(("run_usd", "task_usd", "day_usd"), 1000))  # It loops until stopped.
        shop.add(), shop("tick")
        first = shop.runs("coder")[0]
        shop.until(lambda: "step 2" in transcript(shop, first) and shop.facts("denied"), timeout=120)
        assert [each.call for each in shop.facts("denied")] == ["git push"]
        shop("tell", "t1", "Use the retry helper")
        shop.until(lambda: "Use the retry helper" in model.requests[-1].body)
        shop("stop", "t1")
        first = shop.runs("coder")[0]
        assert first["outcome"] == "stopped" and first["tokens"] > 0
        assert "draft.txt" in saved(shop, "T-0001")

        shop("tell", "t1", "Carry on"), shop("retry", "t1")
        shop.run()
        assert [run["worker"] for run in shop.runs("coder")] == [first["worker"]] * 2
        assert len({cue.conversation.session for cue in claude.cues(model)}) == 1
        assert (shop.repo / "draft.txt").exists()

        shop.configure(budget={"run_usd": 0.01}, max_rounds=1)
        shop.add(), shop.run(expect=4)
        assert [run["outcome"] for run in shop.runs("coder", task="T-0002")] == ["overspent"]


def test_on_another_worker_a_coder_starts_from_its_commits_and_findings(lab):
    lab.add_workers("north", "south")
    north, south = lab.workers.values()
    shop = lab.shop()
    shop.agents("""
        def coder():
            if not Path("first.txt").exists():
                return commit({"first.txt": "1"})
            if not Path("second.txt").exists():
                commit({"second.txt": "2"})
                wait_for("never")
            return commit({"third.txt": str("Name it better" in prompt)})

        def reviewer():
            return review() if Path("third.txt").exists() else review("Name it better")
    """)
    south.take_work(False)
    shop.add()
    running = shop.start()
    waiting(shop)
    shop("stop", "t1")
    running.wait(60)
    assert Path(shop("takeover", "t1").stdout.strip(), "second.txt").exists()
    shop("retry", "t1")
    north.take_work(False), south.take_work(True)
    shop.run()
    assert [run["worker"] for run in shop.runs("coder")] == ["north", "north", "south"]
    assert [(shop.repo / f"{name}.txt").read_text() for name in ("first", "second", "third")] == ["1", "2", "True"]
