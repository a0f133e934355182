import pytest


@pytest.fixture
def rig(shop):
    from tests.github.rig import Rig

    with Rig(shop) as made:
        yield made
