"""Read a source until nothing more is of use. Whatever happens, its consumer is told how it ended."""

from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing
from typing import Protocol

from progress_adapters.sources.base import BlockingSource, Delivery, Position, Raised, Source
from progress_adapters.watching.feed import Update
from progress_core import EndOfInput

Tap = Callable[[Delivery], None]  # sees each delivery before the consumer does
_END = EndOfInput()


class Consumer(Position, Protocol):
    """A `Feed`, or something that stands in front of one."""

    source: Source

    @property
    def finished(self) -> bool: ...

    def next_timeout(self) -> tuple[float | None, EndOfInput]: ...

    def take(self, delivery: Delivery) -> list[Update]: ...


async def read(feed: Consumer, tap: Tap | None = None) -> AsyncGenerator[list[Update], None]:
    import asyncio

    async with aclosing(feed.source.read(feed)) as deliveries:
        while not feed.finished:
            seconds, timed_out = feed.next_timeout()
            try:
                async with asyncio.timeout(seconds) as timeout:
                    await asyncio.sleep(0)  # a source that is always ready must hold up no other
                    delivery = await anext(deliveries, _END)
            except Exception as error:
                delivery = timed_out if timeout.expired() else Raised(error)
            if tap:
                tap(delivery)
            yield feed.take(delivery)


def read_blocking(feed: Consumer, tap: Tap | None = None) -> Generator[list[Update], None, None]:
    """The same without an event loop, and so without timeouts."""
    assert isinstance(feed.source, BlockingSource)
    with closing(feed.source.deliveries()) as deliveries:
        while not feed.finished:
            try:
                delivery = next(deliveries, _END)
            except Exception as error:
                delivery = Raised(error)
            if tap:
                tap(delivery)
            yield feed.take(delivery)
