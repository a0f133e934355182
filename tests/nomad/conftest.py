import pytest

from tests.nomad.lab import Lab


@pytest.fixture
def lab(tmp_path, request):
    with Lab(tmp_path, **getattr(request, "param", {})) as lab:
        yield lab
