from contextlib import closing

import pytest

from tests.support.office import Office


@pytest.fixture
def office(shop):
    made = Office(shop)
    with closing(made.store):
        yield made
