"""The caller's own iterables, of bytes or of events."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable

from progress_adapters.sources.base import BlockingSource, Delivery, Position, Returned, Source


class Items(BlockingSource):
    name = "iterable"
    is_iterable = True

    def __init__(self, items: Iterable[object]) -> None:
        self._items = items

    def deliveries(self) -> Generator[Delivery, None, None]:
        try:
            yield from self._items
            yield Returned()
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
            async for item in self._items:
                yield item
            yield Returned()
        finally:
            close = getattr(self._items, "aclose", None) or getattr(self._items, "close", None)
            if close and inspect.isawaitable(closing := close()):
                await closing
