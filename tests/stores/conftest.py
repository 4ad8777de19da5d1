from contextlib import ExitStack, contextmanager

import pytest

from progress_adapters.stores.opening import open_store
from tests.redis_streams.conftest import server  # noqa: F401
from tests.redis_streams.processes import RedisServer
from tests.stores.cluster import redis_cluster
from tests.stores.postgres import Pooler, PostgresServer

SLOW = [pytest.param(kind, marks=pytest.mark.slow) for kind in ("cluster", "postgres", "pooled")]


@contextmanager
def serving(kind, folder):
    """Gives a function for the URL of an empty store, which takes a folder that SQLite may use."""

    def flushed(url, nodes):
        for node in nodes:
            node.client.flushall()
        return url

    with ExitStack() as stack:
        if kind == "sqlite":
            yield lambda place: f"sqlite:///{place}/runs.db"
        elif kind == "redis":
            only = stack.enter_context(RedisServer(folder))
            yield lambda _: flushed(only.url, [only])
        elif kind == "cluster":
            cluster = stack.enter_context(redis_cluster(folder))
            yield lambda _: flushed(cluster.url, cluster.primaries)
        else:
            postgres = stack.enter_context(PostgresServer())
            front = stack.enter_context(Pooler(postgres)) if kind == "pooled" else postgres
            yield lambda _: front.url(postgres.new_database())


@pytest.fixture(scope="module", params=["sqlite", "redis", *SLOW])
def servers(request, tmp_path_factory):
    with serving(request.param, tmp_path_factory.mktemp("store")) as empty_store:
        yield empty_store


@pytest.fixture
def url(servers, tmp_path):
    """An empty store of each kind."""
    return servers(tmp_path)


@pytest.fixture
def store(url):
    with open_store(url) as opened:
        yield opened
