from contextlib import closing

import pytest

from factory.demo import history
from factory.domain import facts
from factory.domain.run import Order
from factory.domain.task import Brief
from factory.domain.work import About
from factory.host.home import Home
from factory.store import Store
from tests.web.site import serving


@pytest.fixture(scope="session")
def demo_home(tmp_path_factory):
    history.write(home := Home(tmp_path_factory.mktemp("demo")))
    return home


@pytest.fixture(scope="session")
def demo(demo_home):
    with serving(demo_home, "--allow-host", "Factory.example") as site:
        yield site


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "factory")


@pytest.fixture
def site(home):
    with serving(home) as made:
        yield made


@pytest.fixture
def store(home):
    with closing(Store.open(home.database)) as opened:
        yield opened


@pytest.fixture
def coder(home, store):
    """A coder that has just started on T-0001."""
    store.append(About("shop", None, "T-0001"), facts.TaskFiled(Brief("Mend the door")))
    store.append(about := About("shop", None, "T-0001", "R-00001"), facts.RunStarted(Order("coder", runtime="mine")))
    home.run(about.run).mkdir(parents=True)
    return about
