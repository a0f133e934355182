import pytest

from factory.host.home import Home


@pytest.fixture
def home():
    home = Home.locate()
    home.create()
    return home
