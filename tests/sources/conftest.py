import threading

import psutil
import pytest

from tests.sources.servers import Server
from tests.support import wait_until


@pytest.fixture(autouse=True)
def nothing_left_behind():
    threads, children = set(threading.enumerate()), set(psutil.Process().children())
    yield
    wait_until(
        lambda: set(threading.enumerate()) <= threads and set(psutil.Process().children()) <= children, 10
    )


@pytest.fixture
def serve():
    servers = []

    def start(handler, tls=None):
        servers.append(Server(handler, tls))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
