"""The pages show what the log knows of a pull request, and never ask GitHub."""

import pytest

from factory.web.visit import twin_of
from tests.web.site import serving

pytestmark = pytest.mark.github


def test_no_page_or_stream_calls_the_forges_api(shop):
    from tests.github.rig import Rig

    with Rig(shop) as rig:
        rig.github.protect(approvals=1)
        task = rig.add()
        rig.until()
        pull, asked = rig.store.task(task).pull, len(rig.server.exchanges)
        assert pull.number and asked
        with serving(shop.home) as site, site.stream() as stream:
            stream.readline()
            for path in ("/", "/goals", "/tasks", f"/tasks/{task}", "/agents", "/runs/r1", "/insights", "/log"):
                assert site.get(path).status == site.get(twin_of(path)).status == 200
            assert pull.url in site.get(f"/tasks/{task}").text
        assert len(rig.server.exchanges) == asked
