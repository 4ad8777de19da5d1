import pytest

from progress_adapters import Runs
from tests.redis_streams.processes import RedisServer


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture
def runs(url):
    yield (runs := Runs(url))
    runs.shutdown()


@pytest.fixture(params=["sqlite", "redis"])
def any_url(request, url, tmp_path):
    if request.param == "sqlite":
        yield url
    else:
        with RedisServer(tmp_path) as server:
            yield server.url
