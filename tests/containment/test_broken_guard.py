"""The real Claude Code binary, under a guard whose shell parser does not load. Only the model is scripted."""

import pytest

from factory.demo.model import bash, result
from tests.support import repos
from tests.support.claude import cues, on_claude


@pytest.mark.slow
def test_when_the_guard_does_not_load_no_command_runs(shop):
    repos.write(shop.folder, {"broken/tree_sitter_bash.py": "raise ImportError"})
    shop.env["PYTHONPATH"] = str(shop.folder / "broken")
    shop.add()
    with on_claude(shop, coder=lambda cue: [bash("touch ran"), result(blocked="Nothing runs.")]) as model:
        shop.run(expect=4)

    (heard,) = cues(model, "coder")[-1].conversation.results
    assert heard.failed and "could not judge" in heard.text
    checkout = shop.home.workspace("T-0001") / "checkout"
    assert (checkout / "README.md").exists() and not (checkout / "ran").exists()
