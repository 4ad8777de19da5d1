"""A run as the response of a FastAPI or Starlette endpoint."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVarTuple, overload

from progress_adapters.credentials import is_url
from progress_adapters.emitter.backlog import DEFAULT_BYTES
from progress_adapters.emitter.emitter import Emitter, run_of
from progress_adapters.emitter.errors import PublicError, logger
from progress_adapters.emitter.following import relay
from progress_adapters.emitter.work import Work
from progress_adapters.extras import needing
from progress_adapters.sources.choosing import Watchable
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
    `watch` takes, such as a framework's stream, to relay that run whole. A comment is sent every `ping`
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
        max_backlog_bytes: int = DEFAULT_BYTES,
    ) -> None:
        self._stream = None if callable(work) else work
        if callable(work):
            for option, given in ("dialect", dialect), ("text_from", text_from):
                if given is not None:
                    raise TypeError(f"{option} is for a stream. In a function, give it to emit.follow().")
            self._work = Work(work, arguments, result_type)
        else:
            self._work = _relaying(work, arguments, result_type, dialect, text_from)
        super().__init__(
            self._work.chunks(max_backlog_bytes),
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
            await _discard(self._stream)
            return await Response(status_code=204)(scope, receive, send)
        # Background tasks follow the work, which may go on after its ending has been sent.
        background, self.background = self.background, None
        try:
            await super().__call__(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await self._work.stop()
                if not self._work.has_streamed:  # as for HEAD
                    await _discard(self._stream)
            if self._work.raised and not isinstance(self._work.raised, PublicError):
                logger.error("The work of %s raised.", scope["path"], exc_info=self._work.raised)
        return await background() if background else None


async def _discard(stream: object) -> None:
    """End a stream that will never be read: it may hold a connection, or a run that has begun."""
    for name in "cancel", "aclose", "close":
        if end := getattr(stream, name, None):
            if inspect.isawaitable(ending := end()):
                await ending
            return


def _relaying(
    stream: Any, arguments: tuple[Any, ...], result_type: Any, dialect: Any, text_from: Any
) -> Work:
    # These are more likely what the function returned than a stream, and must not be read as a path.
    is_a_result = isinstance(stream, dict | None) or (isinstance(stream, str) and not is_url(stream))
    if arguments or is_a_result:
        raise TypeError("Give the function itself, then its arguments. Or give a stream, and no arguments.")
    feed = feed_for(stream, {"result_type": result_type, "dialect": dialect, "text_from": text_from})

    async def work(emit: Emitter) -> None:
        await relay(run_of(emit), feed)

    return Work(work, (), result_type)
