"""Follow one run in a store, or all whose ids have a prefix, each from its start."""

import asyncio
import time
from collections.abc import AsyncGenerator, Generator
from typing import Any

from progress_adapters.sources.base import Delivery, Notice, Position, Source
from progress_adapters.sources.threads import Worker, in_thread
from progress_adapters.stores import control
from progress_adapters.stores.address import Address, address_of
from progress_adapters.stores.errors import RETRY_SECONDS, StoreError
from progress_adapters.stores.opening import open_store
from progress_adapters.stores.reader import Reader
from progress_core import EndOfInput

_Poll = tuple[list[Delivery], bool]  # what came, and whether that is all for now


def store_source(url: str) -> "StoreSource":
    return StoreSource(address_of(url))


class StoreSource(Source):
    """`known_to_work` makes even a first failure to connect worth waiting out."""

    repeat = "safe"
    advice = "Watch the run again to find out, or start a new one."

    def __init__(self, address: Address, *, known_to_work: bool = False) -> None:
        self._for_control = open_store(address)  # a missing extra is reported now
        if address.run is None:
            raise ValueError("Say which run to read from the store: add ?run=ID or ?run=PREFIX* to the URL.")
        self.name = f"{address.printable}?run={address.run}"
        self.is_endless = address.is_pattern
        self.caught_up = asyncio.Event()  # all that the store held has been delivered, or it is away
        self._address = address
        self._known_to_work = known_to_work

    async def stop(self, run_id: str) -> bool:
        """See `stores.control.stop`."""
        return await in_thread(control.stop, self._for_control, run_id)

    async def answer(self, run_id: str, stage: str | None, value: Any) -> None:
        """See `stores.control.answer`."""
        await in_thread(control.answer, self._for_control, run_id, stage, value)

    async def read(self, position: Position) -> AsyncGenerator[Delivery, None]:
        polls = self._polls()
        with Worker(afterwards=polls.close) as worker:
            while self.is_endless or not position.settled:
                if (poll := await worker.call(next, polls, None)) is None:
                    return
                deliveries, is_caught_up = poll
                for delivery in deliveries:
                    yield delivery
                if is_caught_up:
                    self.caught_up.set()

    def _polls(self) -> Generator[_Poll, None, None]:
        address, was_reached = self._address, self._known_to_work
        with open_store(address) as store:
            reader, deadline = Reader(store), time.monotonic() + address.wait
            while not reader.finished:
                try:
                    deliveries: list[Delivery] = [*reader.poll()]
                except StoreError as error:
                    was_reached |= error.was_reached
                    if not (was_reached and error.may_pass and time.monotonic() < deadline):
                        yield [EndOfInput(str(error), code=None if was_reached else "connection")], False
                        return
                    reader.interrupted()
                    yield [Notice(f"{address.name} is away. Reconnecting")], True
                    time.sleep(RETRY_SECONDS)
                    continue
                was_reached = True
                if not deliveries and reader.is_up_to_date and reader.has_no_run:
                    deliveries.append(Notice(f"Waiting for a run to appear in {address.printable}"))
                yield deliveries, reader.is_up_to_date
                deadline = time.monotonic() + address.wait
