"""Replay a timed stream at its own pace."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from progress_adapters.sources.base import Delivery, Position, Source
from progress_core import Limits
from progress_core.wire.decoder import Decoder


class Paced(Source):
    """Holds each line back until its time, counted from the first and divided by `speed`."""

    def __init__(self, source: Source, speed: float) -> None:
        self.name, self.repeat, self.advice = source.name, source.repeat, source.advice
        self._source = source
        self._speed = speed

    @property
    def may_stay_open(self) -> bool:
        return self._source.may_stay_open

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        decoder = Decoder(Limits(), dialect=None, tool_details=False, text_from=None)
        origin: float | None = None  # the moment that stands for `at` 0
        self.takes_our_clock = False  # unless the stream has times for it to run on from
        async with aclosing(self._source.read(position)) as deliveries:
            async for delivery in deliveries:
                if not isinstance(delivery, bytes):
                    yield delivery
                    continue
                for line in delivery.splitlines(keepends=True):
                    for at in (event.at for event in decoder.feed(line) if event.at is not None):
                        origin = time.monotonic() - at / self._speed if origin is None else origin
                        self.takes_our_clock = True
                        await asyncio.sleep(origin + at / self._speed - time.monotonic())
                    yield line
