"""The routes as one ASGI app, to serve by itself or to mount in another."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from progress_adapters.web import demo_routes, page_routes, run_routes
from progress_adapters.web.access import Access, Guard
from progress_adapters.web.catalog import Catalog, refusal_response


def app_for(runs: Catalog, access: Access, *, demo_streams: bool = False) -> Starlette:
    """`demo_streams` adds the made-up streams under /demo and /stream, which `authorize` does not guard."""
    lifetime = _Lifetime(runs)
    middleware = [Middleware(Guard, access), Middleware(lifetime.starting_for)]
    if access.origins:  # outermost, since a preflight request bears no token
        cors = Middleware(
            CORSMiddleware, allow_origins=access.origins, allow_methods=["GET", "POST"], allow_headers=["*"]
        )
        middleware.insert(0, cors)
    app = Starlette(
        routes=[*run_routes.ROUTES, *page_routes.ROUTES, *(demo_routes.ROUTES if demo_streams else [])],
        middleware=middleware,
        exception_handlers={HTTPException: _as_json},
        lifespan=lifetime.lifespan,
    )
    app.state.runs, app.state.access = runs, access
    return app


class _Lifetime:
    """Keeps a catalog serving. A mounted app gets no lifespan, so there the first request starts it."""

    def __init__(self, runs: Catalog) -> None:
        self._runs = runs
        self._keeper: asyncio.Task[None] | None = None  # an event loop cancels it as it closes
        self._started: asyncio.Future[None]

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        keeper = await self._start()
        try:
            yield
        finally:
            keeper.cancel()
            await asyncio.wait([keeper])

    def starting_for(self, app: ASGIApp) -> ASGIApp:
        async def start_first(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "http":
                await self._start()
            await app(scope, receive, send)

        return start_first

    async def _start(self) -> asyncio.Task[None]:
        if self._keeper is None or self._keeper.done():
            self._started = asyncio.Future()
            self._keeper = asyncio.create_task(self._keep())
        keeper = self._keeper
        if not self._started.done():
            await asyncio.wait([self._started, keeper], return_when=asyncio.FIRST_COMPLETED)
            if keeper.done():
                keeper.result()  # raises why it could not start
        return keeper

    async def _keep(self) -> None:
        async with self._runs.serving():
            self._started.set_result(None)
            await asyncio.Future()


async def _as_json(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return refusal_response(error)
