"""An app on a real socket."""

from contextlib import contextmanager

import uvicorn

from progress_adapters.web.server import in_background, listen


@contextmanager
def served(app):
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
    with listen("127.0.0.1", 0) as listener, in_background(uvicorn.Server(config), listener) as url:
        yield url
