"""Read a source into its feed until nothing more is of use. Whatever happens, every run ends."""

from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, closing

from progress_adapters.feed import Feed, Update
from progress_adapters.sources.base import BlockingSource, Delivery
from progress_core import EndOfInput

Tap = Callable[[Delivery], None]  # sees each delivery before the feed does


async def read(feed: Feed, tap: Tap | None = None) -> AsyncGenerator[list[Update], None]:
    import asyncio

    async with aclosing(feed.source.read(feed)) as deliveries:
        while not feed.finished:
            seconds, timed_out = feed.patience()
            try:
                async with asyncio.timeout(seconds) as timeout:
                    await asyncio.sleep(0)  # a source that is always ready must hold up no other
                    delivery = await anext(deliveries, EndOfInput())
            except Exception as error:
                if not timeout.expired():
                    yield feed.take_exception(error)
                    return
                delivery = timed_out
            if tap:
                tap(delivery)
            yield feed.take(delivery)


def read_blocking(feed: Feed, tap: Tap | None = None) -> Generator[list[Update], None, None]:
    """The same without an event loop, and so without timeouts."""
    assert isinstance(feed.source, BlockingSource)
    with closing(feed.source.deliveries()) as deliveries:
        while not feed.finished:
            try:
                delivery = next(deliveries, EndOfInput())
            except Exception as error:
                yield feed.take_exception(error)
                return
            if tap:
                tap(delivery)
            yield feed.take(delivery)
