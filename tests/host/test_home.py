import pytest

from factory.domain.errors import BadInput
from factory.host.home import Home


def test_a_home_under_a_user_who_does_not_exist_is_bad_input(monkeypatch):
    monkeypatch.setenv("FACTORY_HOME", "~no-such-user/factory")
    with pytest.raises(BadInput, match="Set FACTORY_HOME"):
        Home.locate()
