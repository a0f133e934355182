import pytest

from tests.spawn_gate.floor import Floor


@pytest.fixture
def floor():
    return Floor()
