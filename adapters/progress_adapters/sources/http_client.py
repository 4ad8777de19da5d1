"""Send a request and read its answer, through our own client or the caller's, sync or async."""

from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

import httpx2

from progress_adapters.credentials import HARMLESS_HEADERS
from progress_adapters.sources.base import Request
from progress_adapters.sources.threads import in_thread

Client = httpx2.Client | httpx2.AsyncClient
Origin = tuple[str, str, int | None]
_MAX_REDIRECTS = 20
_OF_ONE_REQUEST = b"accept", b"content-length", b"content-type", b"last-event-id", b"transfer-encoding"


@asynccontextmanager
async def client_for(request: Request) -> AsyncIterator[Client]:
    if request.client is not None:
        yield request.client
        return
    try:
        own = httpx2.AsyncClient(trust_env=request.use_proxy)
    except OSError as error:
        raise OSError(f"Cannot load certificates ({error.strerror}). Check SSL_CERT_FILE.") from error
    except (ValueError, httpx2.InvalidURL):  # its message may quote a password
        raise ValueError("A proxy in the environment is not an http, https or socks5 URL.") from None
    async with own:
        yield own


class Exchange:
    """One request and its redirects. Each call of `response` asks again, from `request`.

    `request` follows a redirect only if that is permanent, or turns a POST into a GET that can be repeated.
    """

    def __init__(self, client: Client, request: httpx2.Request) -> None:
        self.request = request
        self.url = request.url  # the last one asked
        self._client = client
        self._home = _origin(request.url)
        self._cookies: defaultdict[Origin, httpx2.Cookies] = defaultdict(httpx2.Cookies)

    @asynccontextmanager
    async def response(self) -> AsyncIterator[httpx2.Response]:
        request = self.request
        for _ in range(_MAX_REDIRECTS):
            response = await self._send(request)
            try:
                following = response.next_request
                if following is None or following.method != "GET":  # a 307 would send the POST again
                    yield response
                    return
            finally:
                await self._close(response)
            # The client drops `Authorization` on the way to another origin, but not `X-Api-Key` and its like.
            if _origin(following.url) != _origin(request.url):
                for name in set(following.headers) - HARMLESS_HEADERS:
                    del following.headers[name]
            if request is self.request and (response.status_code in (301, 308) or request.method != "GET"):
                self.request = following
            request = following
        raise httpx2.TooManyRedirects(f"more than {_MAX_REDIRECTS} redirects")

    def is_home(self, url: httpx2.URL) -> bool:
        """Whether it has the origin that the user named."""
        return _origin(url) == self._home

    @asynccontextmanager
    async def get_beside(self, path: str) -> AsyncIterator[httpx2.Response]:
        """GET another path of the request's origin, with its credentials. No redirect is followed."""
        sent = self.request
        headers = [(name, value) for name, value in sent.headers.raw if name.lower() not in _OF_ONE_REQUEST]
        headers.append((b"accept", b"application/json"))
        url = sent.url.copy_with(path=path)
        response = await self._send(httpx2.Request("GET", url, headers=headers, extensions=sent.extensions))
        try:
            yield response
        finally:
            await self._close(response)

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

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        self.url, origin = request.url, _origin(request.url)
        _add_cookies(request, self._cookies[origin])
        options: dict[str, Any] = {"stream": True, "follow_redirects": False}
        if origin != self._home:
            options["auth"] = None
        if isinstance(self._client, httpx2.Client):
            response = await in_thread(partial(self._client.send, request, **options))
        else:
            response = await self._client.send(request, **options)
        self._cookies[origin].extract_cookies(response)
        if encoding := response.headers.get("content-encoding"):
            response.headers["content-encoding"] = encoding.lower().replace("x-gzip", "gzip")
        return response

    async def _close(self, response: httpx2.Response) -> None:
        if isinstance(self._client, httpx2.Client):
            response.close()
        else:
            await response.aclose()


def _add_cookies(request: httpx2.Request, cookies: httpx2.Cookies) -> None:
    """Add the cookies that the server set, which a sticky load balancer needs, to the user's own."""
    own = request.headers.pop("cookie", "")
    cookies.set_cookie_header(request)
    pairs = [pair.strip() for pair in f"{own};{request.headers.get('cookie', '')}".split(";")]
    if by_name := {pair.partition("=")[0]: pair for pair in pairs if pair}:
        request.headers["cookie"] = "; ".join(by_name.values())


def _origin(url: httpx2.URL) -> Origin:
    return url.scheme, url.host, url.port
