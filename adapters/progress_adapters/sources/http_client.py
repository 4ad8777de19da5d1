"""Send a request and read its answer, through our own client or the caller's, sync or async."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

import httpx2

from progress_adapters.credentials import HARMLESS_HEADERS
from progress_adapters.sources.request import Request
from progress_adapters.sources.threads import in_thread

Client = httpx2.Client | httpx2.AsyncClient
_MAX_REDIRECTS = 20


@asynccontextmanager
async def client_for(request: Request) -> AsyncIterator[Client]:
    if request.client is not None:
        yield request.client
        return
    try:
        own = httpx2.AsyncClient(trust_env=request.use_proxy)
    except OSError as error:
        raise OSError(f"Cannot load certificates ({error.strerror}). Check SSL_CERT_FILE.") from error
    async with own:
        yield own


class Exchange:
    """One request and its redirects. Afterwards `request` is the last one sent, which a GET can repeat."""

    def __init__(self, client: Client, request: httpx2.Request) -> None:
        self.request = request
        self._client = client
        self._options: dict[str, Any] = {"stream": True, "follow_redirects": False}

    @asynccontextmanager
    async def response(self) -> AsyncIterator[httpx2.Response]:
        for _ in range(_MAX_REDIRECTS):
            response = await self._send()
            try:
                following = response.next_request
                if following is None or following.method != "GET":  # a 307 would send the POST again
                    yield response
                    return
            finally:
                await self._close(response)
            self._redirect_to(following)
        raise httpx2.TooManyRedirects(f"more than {_MAX_REDIRECTS} redirects")

    async def body(self, response: httpx2.Response) -> AsyncGenerator[bytes, None]:
        if isinstance(self._client, httpx2.Client):
            chunks = response.iter_bytes()
            while chunk := await in_thread(next, chunks, b""):
                yield chunk
        else:
            stream: Any = response.aiter_bytes()
            async with aclosing(stream):
                async for chunk in stream:
                    yield chunk

    def _redirect_to(self, following: httpx2.Request) -> None:
        """The client drops `Authorization` on the way to another origin, but not `X-Api-Key` and its like."""
        if _origin(following.url) != _origin(self.request.url):
            for name in set(following.headers) - HARMLESS_HEADERS:
                del following.headers[name]
            self._options["auth"] = None
        self.request = following

    async def _send(self) -> httpx2.Response:
        if isinstance(self._client, httpx2.Client):
            return await in_thread(partial(self._client.send, self.request, **self._options))
        return await self._client.send(self.request, **self._options)

    async def _close(self, response: httpx2.Response) -> None:
        if isinstance(self._client, httpx2.Client):
            response.close()
        else:
            await response.aclose()


def _origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port
