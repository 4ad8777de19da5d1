"""A stream over HTTP. A GET that drops is resumed; no other method is ever sent twice."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from datetime import UTC
from email.utils import parsedate_to_datetime

import httpx2

from progress_adapters.credentials import printable_url, secrets_in
from progress_adapters.sources import http_causes
from progress_adapters.sources.base import Delivery, Notice, Position, Request, Source
from progress_adapters.sources.frameworks.langgraph_server import LangGraphRun
from progress_adapters.sources.http_client import Client, Exchange, client_for
from progress_core import EndOfInput
from progress_core.wire.markers import RECONNECTED

CONNECT_SECONDS = 10
MAX_TRIES = 5
_FIRST_WAIT_SECONDS = 0.25
_LONGEST_BACKOFF_SECONDS = 30
_ERROR_BODY_BYTES = 4096
_ERROR_BODY_SECONDS = 2


@dataclass(frozen=True)
class _Outcome:
    """How one connection ended."""

    end: EndOfInput
    final: bool = False  # asking again would not help
    retry_after: float = 0


class Http(Source):
    times_its_own_silence = True

    def __init__(self, url: str, request: Request) -> None:
        self.name = printable_url(url)
        self.response_headers = httpx2.Headers()
        shown = re.sub("://.*@", "://", self.name)  # a stray / in a password is what breaks many a URL
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL:
            raise ValueError(f"The URL {shown} is not valid.") from None
        if not self._url.host or (self._url.port or 0) > 65535:
            raise ValueError(f"The URL {shown} has no valid host and port.")
        if not isinstance(request.client, Client | None):
            raise TypeError("client must be an httpx2.Client or an httpx2.AsyncClient.")
        self._request = request
        self._headers = httpx2.Headers(request.headers, encoding="utf-8")
        self._headers.setdefault("accept", "text/event-stream, application/x-ndjson, application/json")
        has_body = request.content is not None or request.json is not None
        self._method = (request.method or ("POST" if has_body else "GET")).upper()
        client_headers = request.client.headers.multi_items() if request.client else []
        self.secrets = secrets_in(url, [*self._headers.multi_items(), *client_headers])
        if self._method == "GET":
            self.repeat, self.advice = "safe", "Watch the URL again to find out."
        else:
            self.repeat = "ask"
            self.advice = f"The server may have acted on the {self._method}: check before you send it again."

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        async with client_for(self._request) as client:
            request = client.build_request(
                self._method,
                self._url,
                headers=self._headers,
                content=self._request.content,
                json=self._request.json,
                timeout=httpx2.Timeout(position.idle_timeout, connect=CONNECT_SECONDS),
            )
            async with aclosing(self._with_resume(Exchange(client, request), position)) as deliveries:
                async for delivery in deliveries:
                    yield delivery

    async def _with_resume(self, exchange: Exchange, position: Position) -> AsyncGenerator[Delivery, None]:
        reached: set[tuple[str, int]] = set()
        tries = 0
        drop = EndOfInput()  # how the last connection that brought something ended
        langgraph = LangGraphRun(exchange)
        while True:
            async with aclosing(self._connect(exchange, position, resuming=bool(reached))) as deliveries:
                async for delivery in deliveries:
                    if isinstance(delivery, _Outcome):
                        outcome = delivery
                    else:
                        langgraph.see(delivery)
                        yield delivery
            can_resume = bool(position.last_event_id) and exchange.request.method == "GET"
            if outcome.end == EndOfInput() and (
                frame := await langgraph.last_frame(self.response_headers, can_resume=can_resume)
            ):
                yield frame
                can_resume = False
            if (place := (position.last_event_id, position.applied)) not in reached:
                reached.add(place)
                tries, drop = 0, outcome.end
            if not can_resume:
                yield outcome.end
                return
            if outcome.final or tries == MAX_TRIES:
                yield _given_up(drop, outcome, tries)
                return
            wait = max(_backoff(position.retry_ms, tries), outcome.retry_after)
            tries += 1
            yield Notice(f"Connection lost. Reconnecting in {wait:.3g} s (try {tries} of {MAX_TRIES})")
            await asyncio.sleep(wait)
            cursor = position.last_event_id.encode(errors="surrogateescape").strip()
            exchange.request.headers.encoding = "latin-1"  # the id goes back byte for byte
            exchange.request.headers["last-event-id"] = cursor.decode("latin-1")

    async def _connect(
        self, exchange: Exchange, position: Position, *, resuming: bool
    ) -> AsyncGenerator[bytes | _Outcome, None]:
        """One connection's bytes, and then how it ended."""
        try:
            async with exchange.response() as response, aclosing(exchange.body(response)) as body:
                self.response_headers = response.headers
                if not response.is_success:
                    outcome = await _refusal(response, body)
                elif response.status_code == 204:
                    outcome = _Outcome(EndOfInput(), final=True)
                else:
                    if resuming:
                        yield RECONNECTED
                    async for chunk in body:
                        yield chunk
                    outcome = _Outcome(EndOfInput())
        except httpx2.HTTPError as error:
            end = http_causes.of_error(error, exchange.url, position.idle_timeout)
            if end.code is None and position.applied:  # with a code, a held success does not count
                end = replace(end, code="no_result")
            outcome = _Outcome(end)
        yield outcome


async def _refusal(response: httpx2.Response, body: AsyncGenerator[bytes, None]) -> _Outcome:
    start = b""
    with suppress(httpx2.HTTPError, TimeoutError):  # the status is the news; the body only adds to it
        async with asyncio.timeout(_ERROR_BODY_SECONDS):
            while len(start) < _ERROR_BODY_BYTES and (chunk := await anext(body, b"")):
                start += chunk
    retry_after = _seconds_to_wait(response.headers.get("retry-after", ""))
    may_pass = response.is_server_error or response.status_code in (408, 429)
    end = http_causes.of_status(response, start[:_ERROR_BODY_BYTES])
    return _Outcome(end, not may_pass or retry_after > _LONGEST_BACKOFF_SECONDS, retry_after)


def _seconds_to_wait(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).replace(tzinfo=UTC).timestamp() - time.time()
    except ValueError:
        return 0


def _backoff(retry_ms: int | None, tries: int) -> float:
    first = _FIRST_WAIT_SECONDS if retry_ms is None else retry_ms / 1000
    return max(first, min(first * (1 << tries), _LONGEST_BACKOFF_SECONDS))


def _given_up(drop: EndOfInput, last: _Outcome, tries: int) -> EndOfInput:
    """The run had begun, so whatever went wrong since, its outcome is unknown: it is incomplete."""
    if last.final and last.end.message is None:  # 204: the server has no more
        return drop
    message = drop.message or "The connection closed before a result arrived."
    message += f" {tries} {'try' if tries == 1 else 'tries'} to resume brought nothing new."
    if last.end.message not in (None, drop.message):
        message += f" {last.end.message}"
    if "timeout" in (drop.code, last.end.code):
        return EndOfInput(message, code="timeout")
    return EndOfInput(message, code="no_result" if drop.code == "no_result" else None)
