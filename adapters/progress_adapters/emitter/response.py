"""A run as the response of a FastAPI or Starlette endpoint."""

import inspect
import math
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import aclosing
from typing import Any, TypeVarTuple, overload

from progress_adapters.credentials import is_url
from progress_adapters.emitter.emitter import Emitter
from progress_adapters.emitter.errors import PublicError, logger
from progress_adapters.emitter.forwarding import forwarded
from progress_adapters.emitter.work import BACKLOG_BYTES, Work
from progress_adapters.extras import needing
from progress_adapters.sources.choosing import Watchable
from progress_adapters.watching.feed import Feed
from progress_adapters.watching.watch import feed_for
from progress_core import Dialect

with needing("serve", "ProgressResponse"):
    import anyio
    from sse_starlette import EventSourceResponse
    from starlette.datastructures import Headers
    from starlette.responses import Response
    from starlette.types import Receive, Scope, Send

Arguments = TypeVarTuple("Arguments")


class ProgressResponse(EventSourceResponse):
    """Call `work(emit, *arguments)`, and stream its run as server-sent events. What it returns is the result.

    `work` may be sync or async, and is cancelled when the client leaves. In its place, give anything that
    `watch` takes, such as a framework's stream, to send that run on whole. A comment is sent every `ping`
    seconds. A client that falls `max_backlog_bytes` behind fails the run.
    """

    @overload
    def __init__(
        self,
        work: Callable[[Emitter, *Arguments], Any],
        /,
        *arguments: *Arguments,
        result_type: Any = ...,
        status_code: int = ...,
        headers: Mapping[str, str] | None = ...,
        ping: float = ...,
        max_backlog_bytes: int = ...,
    ) -> None: ...

    @overload
    def __init__(
        self,
        stream: Watchable,
        /,
        *,
        result_type: Any = ...,
        dialect: str | type[Dialect] | None = ...,
        text_from: Iterable[str] | None = ...,
        status_code: int = ...,
        headers: Mapping[str, str] | None = ...,
        ping: float = ...,
        max_backlog_bytes: int = ...,
    ) -> None: ...

    def __init__(  # type: ignore[misc]  # mypy cannot match a TypeVarTuple against Any
        self,
        work: Any,
        /,
        *arguments: Any,
        result_type: Any = None,
        dialect: str | type[Dialect] | None = None,
        text_from: Iterable[str] | None = None,
        status_code: int = 200,  # FastAPI reads it here for its OpenAPI schema
        headers: Mapping[str, str] | None = None,
        ping: float = 15,
        max_backlog_bytes: int = BACKLOG_BYTES,
    ) -> None:
        self._work: Work | None = None
        self._unread_stream: object = None
        if callable(work):
            for option, given in ("dialect", dialect), ("text_from", text_from):
                if given is not None:
                    raise TypeError(f"{option} is for a stream. In a function, give it to emit.follow().")
            self._work = Work(work, arguments, result_type)
            self._chunks = self._work.chunks(max_backlog_bytes)
        else:
            _check_is_a_stream(work, arguments)
            options = {
                "result_type": result_type,
                "dialect": dialect,
                "text_from": text_from,
                "timings": True,
            }
            self._unread_stream, self._chunks = work, self._forwarded(feed_for(work, options))
        super().__init__(
            self._chunks,
            status_code,
            # The base class adds X-Accel-Buffering, for nginx. no-transform is for proxies that compress.
            {"Cache-Control": "no-store, no-transform", **(headers or {})},
            ping=ping,
            sep="\n",
            shutdown_grace_period=math.inf,  # the server's own graceful timeout decides
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if Headers(scope=scope).get("last-event-id"):
            # That run ended with its connection. A new one would repeat its side effects, under the same ids.
            await _discard(self._unread_stream)
            return await Response(status_code=204)(scope, receive, send)
        # Background tasks follow the work, which may go on after its ending has been sent.
        background, self.background = self.background, None
        try:
            await super().__call__(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await (self._work.stop() if self._work else self._chunks.aclose())
                await _discard(self._unread_stream)  # as for HEAD
            if self._work and self._work.raised and not isinstance(self._work.raised, PublicError):
                logger.error("The work of %s raised.", scope["path"], exc_info=self._work.raised)
        return await background() if background else None

    async def _forwarded(self, feed: Feed) -> AsyncGenerator[bytes, None]:
        self._unread_stream = None
        async with aclosing(forwarded(feed)) as chunks:
            async for chunk in chunks:
                yield chunk


async def _discard(stream: object) -> None:
    """End a stream that will never be read: it may hold a connection, or a run that has begun."""
    for name in "cancel", "aclose", "close":
        if end := getattr(stream, name, None):
            if inspect.isawaitable(ending := end()):
                await ending
            return


def _check_is_a_stream(stream: object, arguments: tuple[Any, ...]) -> None:
    # These are more likely what the function returned than a stream, and must not be read as a path.
    is_a_result = isinstance(stream, dict | None) or (isinstance(stream, str) and not is_url(stream))
    if arguments or is_a_result:
        raise TypeError("Give the function itself, then its arguments. Or give a stream, and no arguments.")
