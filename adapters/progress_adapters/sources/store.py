"""Follow one run in Redis, or all whose ids have a prefix, each from its start."""

import asyncio
import time
from collections.abc import AsyncGenerator

from progress_adapters.extras import needing

with needing("redis", "A redis:// URL"):
    import redis

from progress_adapters.sources.base import Delivery, Notice, Position, Source
from progress_adapters.stores.redis_streams.address import RETRY_SECONDS, Address, address_of, may_pass
from progress_adapters.stores.redis_streams.reader import Reader
from progress_core import EndOfInput


def store_source(url: str) -> Source:
    return RedisSource(address_of(url))


class RedisSource(Source):
    """`known_to_work` makes even a first failure to connect worth waiting out."""

    repeat = "safe"
    advice = "Watch the run again to find out, or start a new one."

    def __init__(self, address: Address, *, known_to_work: bool = False) -> None:
        if address.run is None:
            raise ValueError("Say which run to read from Redis: add ?run=ID or ?run=PREFIX* to the URL.")
        self.name = f"redis://{address.server}?run={address.run}"
        self.is_endless = address.is_pattern
        self.caught_up = asyncio.Event()  # all that Redis held has been delivered, or Redis is away
        self._address = address
        self._known_to_work = known_to_work

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        address, has_connected = self._address, self._known_to_work
        async with address.async_client() as client:
            reader, deadline = Reader(client, address), time.monotonic() + address.wait
            while address.is_pattern or (reader.cursors and not position.settled):
                try:
                    deliveries = await reader.poll()
                except redis.RedisError as error:
                    if not (has_connected and may_pass(error) and time.monotonic() < deadline):
                        yield EndOfInput(address.explain(error), code=None if has_connected else "connection")
                        return
                    yield Notice(f"Redis at {address.server} is away. Reconnecting")
                    reader.interrupted()
                    self.caught_up.set()
                    await asyncio.sleep(RETRY_SECONDS)
                    continue
                has_connected = True
                for delivery in deliveries:
                    yield delivery
                deadline = time.monotonic() + address.wait
                if reader.is_up_to_date:
                    self.caught_up.set()
