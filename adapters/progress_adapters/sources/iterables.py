"""The caller's own iterables, of bytes or of events, and what has to be awaited or entered to get one."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing

from progress_adapters.sources.base import BlockingSource, Delivery, Position, Returned, Source
from progress_adapters.sources.frameworks import afterword, readable
from progress_core import EndOfInput

# A generator that someone else has closed seems to return, and for some frameworks that means success.
_CLOSED = EndOfInput("The stream was closed before it had finished.")


class Items(BlockingSource):
    name = "iterable"
    is_iterable = True

    def __init__(self, items: Iterable[object]) -> None:
        self._items = items

    def deliveries(self) -> Generator[Delivery, None, None]:
        try:
            last = afterword(self._items)
            for item in self._items:
                yield readable(item)
                if getattr(self._items, "gi_frame", True) is None:
                    yield _CLOSED
                    return
            yield from (*last, Returned())
        finally:
            if close := getattr(self._items, "close", None):  # an SDK's stream holds a connection
                close()


class AsyncItems(Source):
    name = "iterable"
    is_iterable = True

    def __init__(self, items: AsyncIterable[object]) -> None:
        self._items = items

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        try:
            last = afterword(self._items)
            async for item in self._items:
                yield readable(item)
                if getattr(self._items, "ag_frame", True) is None:
                    yield _CLOSED
                    return
            for item in *last, Returned():
                yield item
        finally:
            close = getattr(self._items, "aclose", None) or getattr(self._items, "close", None)
            if close and inspect.isawaitable(closing := close()):
                await closing


class Unopened(Source):
    """An awaitable or async context manager that gives a stream. It is opened on the loop that reads it."""

    name = "iterable"
    is_iterable = True

    def __init__(
        self,
        opener: Awaitable[object] | AbstractAsyncContextManager[object],
        source_for: Callable[[object], Source],
    ) -> None:
        self._opener = opener
        self._source_for = source_for

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        async with AsyncExitStack() as stack:
            if isinstance(self._opener, AbstractAsyncContextManager):
                stream = await stack.enter_async_context(self._opener)
            else:
                stream = await self._opener
            deliveries = await stack.enter_async_context(aclosing(self._source_for(stream).read(position)))
            async for delivery in deliveries:
                yield delivery
