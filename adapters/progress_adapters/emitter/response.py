"""A run as the response of a FastAPI or Starlette endpoint."""

from collections.abc import Mapping
from typing import Any

from progress_adapters.emitter.backlog import DEFAULT_BYTES
from progress_adapters.emitter.errors import PublicError, logger
from progress_adapters.emitter.work import Function, Work
from progress_adapters.extras import needing

with needing("serve", "ProgressResponse"):
    import anyio
    from sse_starlette import EventSourceResponse
    from starlette.datastructures import Headers
    from starlette.responses import Response
    from starlette.types import Receive, Scope, Send


class ProgressResponse(EventSourceResponse):
    """Call `work(emit, *arguments)`, and stream its run as server-sent events. What it returns is the result.

    `work` may be sync or async, and is cancelled when the client leaves. A comment is sent every `ping`
    seconds. A client that falls `max_backlog_bytes` behind fails the run.
    """

    def __init__(
        self,
        work: Function,
        /,
        *arguments: Any,
        result_type: Any = None,
        status_code: int = 200,  # FastAPI reads it here for its OpenAPI schema
        headers: Mapping[str, str] | None = None,
        ping: float = 15,
        max_backlog_bytes: int = DEFAULT_BYTES,
    ) -> None:
        self._work = Work(work, arguments, result_type)
        # The base class adds X-Accel-Buffering, for nginx. no-transform is for proxies that compress.
        headers = {"Cache-Control": "no-store, no-transform", **(headers or {})}
        super().__init__(self._work.chunks(max_backlog_bytes), status_code, headers, ping=ping, sep="\n")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if Headers(scope=scope).get("last-event-id"):
            # That run ended with its connection. A new one would repeat its side effects, under the same ids.
            return await Response(status_code=204)(scope, receive, send)
        # Background tasks follow the work, which may go on after its ending has been sent.
        background, self.background = self.background, None
        try:
            await super().__call__(scope, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await self._work.stop()
            if self._work.raised and not isinstance(self._work.raised, PublicError):
                logger.error("The work of %s raised.", scope["path"], exc_info=self._work.raised)
        return await background() if background else None
