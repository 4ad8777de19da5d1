import pytest

from progress_adapters import Runs
from tests.stores.conftest import serving


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture
def runs(url):
    yield (runs := Runs(url))
    runs.shutdown()


@pytest.fixture(scope="module", params=["sqlite", "redis", pytest.param("postgres", marks=pytest.mark.slow)])
def empty_store(request, tmp_path_factory):
    with serving(request.param, tmp_path_factory.mktemp("store")) as empty_store:
        yield empty_store


@pytest.fixture
def any_url(empty_store, tmp_path):
    return empty_store(tmp_path)


@pytest.fixture
def any_runs(any_url):
    yield (runs := Runs(any_url))
    runs.shutdown()
