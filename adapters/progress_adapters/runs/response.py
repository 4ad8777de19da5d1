"""A kept run's events, as the response of an app's own endpoint."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from progress_adapters.sources.threads import in_thread
from progress_adapters.watching.feed import Settings
from progress_adapters.web.catalog import refusal_response, unknown_run
from progress_adapters.web.run_routes import events
from progress_adapters.web.store_runs import StoreRuns, store_refusals

_KEPT = "agent-progress-kept"  # tells a client that the run outlasts its connection, so it keeps trying


class Viewers:
    """Lets the responses for one run share one reader of the store."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._catalogs: dict[asyncio.AbstractEventLoop, StoreRuns] = {}

    async def catalog(self) -> StoreRuns:
        """The running loop's. Raises `HTTPException` if the store is away."""
        if (loop := asyncio.get_running_loop()) not in self._catalogs:
            with store_refusals():
                catalog = await in_thread(StoreRuns, self._url, Settings())
            others = {other: its for other, its in self._catalogs.items() if not other.is_closed()}
            self._catalogs = {loop: catalog} | others
        return self._catalogs[loop]


class RunResponse(Response):
    """Its status depends on the request, so the real response is made when this one is sent."""

    def __init__(self, viewers: Viewers, run_id: str) -> None:
        self.status_code = 200
        self.background = None
        self.raw_headers = []
        self._viewers = viewers
        self._run_id = run_id

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request({**scope, "query_string": b"times=1"})  # the endpoint's own query is not ours
        try:
            catalog = await self._viewers.catalog()
            if not await catalog.standing(self._run_id):
                raise unknown_run()
            async with catalog.open(self._run_id) as live:
                await self._send(await events(request, live), scope, receive, send)
        except HTTPException as error:
            await self._send(refusal_response(error), scope, receive, send)
        if self.background:
            await self.background()

    async def _send(self, response: Response, scope: Scope, receive: Receive, send: Send) -> None:
        # no-transform is for proxies that compress.
        response.headers["cache-control"] = "no-store, no-transform"
        response.headers.update({_KEPT: "1", "access-control-expose-headers": _KEPT})
        for name in self.headers:
            del response.headers[name]
        response.raw_headers += self.raw_headers
        await response(scope, receive, send)
