import json

from factory.domain.usage import MAX_TOKENS, MAX_USD, Usage
from factory.host import processes
from factory.runs.cluster.mirror import Mirror

ABSURD = {"input": 2**64, "usd": 1e308}


def test_an_absurd_figure_in_a_dead_runs_progress_file_spends_the_budget_and_breaks_nothing(shop):
    shop.agents("def coder(): wait_for('never')")
    shop.add()
    shop("tick")
    (run,) = shop.until(lambda: shop.running("coder"))
    with shop.store() as store:
        process = store.run(run["id"]).process
    processes.kill_tree(process)
    shop.until(lambda: not processes.is_alive(process))
    (shop.home.run(run["id"]) / "progress.json").write_text(json.dumps({"at": 0, "usage": ABSURD}))
    shop("tick")
    assert [(run["tokens"], run["usd"]) for run in shop.runs("coder")] == [(MAX_TOKENS, MAX_USD)]
    shop("audit")


def test_a_workers_claim_is_bounded(tmp_path):
    assert Mirror(tmp_path, None, ()).at_least_as_seen(Usage(**ABSURD)) == Usage(MAX_TOKENS, usd=MAX_USD)
