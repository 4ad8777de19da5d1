"""A kept run's events, as the response of an app's own endpoint."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from progress_adapters.sources.threads import in_thread
from progress_adapters.stores import control
from progress_adapters.stores.base import Store
from progress_adapters.watching.feed import Settings
from progress_adapters.web.relay import Relay
from progress_adapters.web.run_routes import events, store_refusals


class Viewers:
    """Lets the responses for one run share one reader of the store."""

    def __init__(self, url: str, store: Store) -> None:
        self._url = url
        self._store = store
        self._relays: dict[asyncio.AbstractEventLoop, Relay] = {}

    async def relay_with(self, run_id: str) -> Relay:
        """The running loop's relay. Raises `HTTPException` if the store is away, or does not have the run."""
        loop = asyncio.get_running_loop()
        with store_refusals():
            await in_thread(control.state_of, self._store, run_id)
            if loop not in self._relays:
                relay = await in_thread(Relay, self._url, Settings())
                others = {other: its for other, its in self._relays.items() if not other.is_closed()}
                self._relays = {loop: relay} | others
        return self._relays[loop]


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
            relay = await self._viewers.relay_with(self._run_id)
            async with relay.open(self._run_id) as live:
                await self._send(await events(request, live), scope, receive, send)
        except HTTPException as error:
            await self._send(JSONResponse({"detail": error.detail}, error.status_code), scope, receive, send)
        if self.background:
            await self.background()

    async def _send(self, response: Response, scope: Scope, receive: Receive, send: Send) -> None:
        # no-transform is for proxies that compress.
        response.headers["cache-control"] = "no-store, no-transform"
        for name in self.headers:
            del response.headers[name]
        response.raw_headers += self.raw_headers
        await response(scope, receive, send)
