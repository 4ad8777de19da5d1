"""Run the app on a socket."""

import gc
import logging
import socket
import sys
import threading
from asyncio import CancelledError
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.requests import ClientDisconnect

from progress_adapters.watching.feed import Settings
from progress_adapters.web.access import Access
from progress_adapters.web.app import app_for
from progress_adapters.web.catalog import Catalog
from progress_adapters.web.demo_runs import DemoRuns

_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_OPEN_FILES = 65536
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, a busy relay spends a tenth of its time collecting


def listen(host: str, port: int) -> socket.socket:
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small frames wait for each other
    return listener


def url_of(listener: socket.socket) -> str:
    """Where this machine reaches the listener."""
    host, port, *_ = listener.getsockname()
    host = _LOOPBACK_FOR_WILDCARD.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(listener: socket.socket, runs: Catalog, access: Access) -> None:
    """Serve until a signal says to stop."""
    if sys.platform != "win32":  # each viewer takes a descriptor, and the usual allowance is 1,024
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    server_for(runs, access).run([listener])


@contextmanager
def in_background(server: uvicorn.Server, listener: socket.socket) -> Iterator[str]:
    """Serve in a thread. Gives the base URL."""
    url = url_of(listener)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def demo_server() -> Iterator[str]:
    """The demos on a free loopback port, in a thread. Gives their base URL."""
    with (
        listen("127.0.0.1", 0) as listener,
        in_background(server_for(DemoRuns(Settings(), url_of(listener), None), Access()), listener) as url,
    ):
        yield url


def server_for(runs: Catalog, access: Access) -> uvicorn.Server:
    app = app_for(runs, access, demo_streams=access.authorize is None)
    config = uvicorn.Config(app, log_level="warning", lifespan="on", ws="none", timeout_graceful_shutdown=1)
    logging.getLogger("uvicorn.error").addFilter(_is_our_fault)
    return uvicorn.Server(config)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A request that its client or a shutdown cut short deserves no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], ClientDisconnect | CancelledError))
