import pytest

from tests.redis_streams.processes import RedisServer
from tests.sources.conftest import nothing_left_behind  # noqa: F401


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "yes") as running:
        yield running
