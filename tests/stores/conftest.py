import pytest

from progress_adapters.stores.opening import open_store
from tests.redis_streams.conftest import server  # noqa: F401
from tests.redis_streams.processes import RedisServer
from tests.stores.cluster import redis_cluster


@pytest.fixture(scope="module", params=["sqlite", "redis", pytest.param("cluster", marks=pytest.mark.slow)])
def servers(request, tmp_path_factory):
    """The store's URL and its Redis servers."""
    folder = tmp_path_factory.mktemp("store")
    if request.param == "sqlite":
        yield None, []
    elif request.param == "redis":
        with RedisServer(folder) as only:
            yield only.url, [only]
    else:
        with redis_cluster(folder) as cluster:
            yield cluster.url, cluster.primaries


@pytest.fixture
def url(servers, tmp_path):
    """An empty store of each kind."""
    shared_url, nodes = servers
    for node in nodes:
        node.client.flushall()
    return shared_url or f"sqlite:///{tmp_path}/runs.db"


@pytest.fixture
def store(url):
    with open_store(url) as opened:
        yield opened
