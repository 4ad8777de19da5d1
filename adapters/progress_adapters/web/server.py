"""Run the web app."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette

from progress_adapters.web.demo_routes import ROUTES


def serve_demos(port: int) -> None:
    with socket.create_server(("127.0.0.1", port)) as listener:
        print(f"Serving on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        _server().run([listener])


@contextmanager
def demo_server() -> Iterator[str]:
    """The demo routes on a free loopback port, in a thread. Gives their base URL."""
    server = _server()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def _server() -> uvicorn.Server:
    return uvicorn.Server(
        uvicorn.Config(Starlette(routes=ROUTES), log_level="warning", timeout_graceful_shutdown=1)
    )
